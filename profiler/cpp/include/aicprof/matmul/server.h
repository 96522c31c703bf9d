// The Cube core of a mixed kernel, which does the work that its Vector cores ask for, and answers them.
// bindings/matmul.py carries the requests, and makes the flags between the cores.
#pragma once

#include "multiplier.h"

namespace aicprof::matmul {

// One request, as plain data: the two kinds of core may run different builds of the kernel, and callbacks
// must be those of the Cube core. A chain of jobs runs with nothing between its parts.
struct Job {
    Site at = Site::here();
    Job* next = nullptr;
    int32_t object = 0, asker = 0;
    size_t size = 0;
};

enum class Action { ONE_TILE, WRITE_TILE, ALL_TILES, EACH_TILE, BATCH, FAKE, END };

template <typename Form>
struct Order : Job {
    Action action = Action::END;
    Request<Form> request;
    Target<typename Form::Out> to;
    Batch batch;
    bool adds = false;
};

// One Matmul object on the Cube core. It works for both Vector cores.
template <typename Form>
class Service {
public:
    void run(Job* job, TPipe* pipe)
    {
        const Site at = job->at;
        stop(at, job->size != sizeof(Order<Form>),
             AICPROF_TEXT("the Cube core and the Vector cores give different objects to REGIST_MATMUL_OBJ"));
        auto* order = static_cast<Order<Form>*>(job);
        const Within within(at);
        prepare(at, *order, pipe), perform(at, *order);
        delete order;
    }
    // With one shared operand, the Cube core takes an IterateAll of each Vector core in turn.
    bool is_out_of_step() const { return lead_ != 0 && lead_ != 1; }

    Multiplier<Form> work;

private:
    void prepare(Site at, Order<Form>& order, TPipe* pipe)
    {
        Request<Form>& r = order.request;
        TCubeTiling layout = r.t;
        layout.M = layout.N = layout.Ka = layout.Kb = 0;
        if (__builtin_memcmp(&layout, &layout_, sizeof layout) != 0) work.lay_out(at, r, pipe), layout_ = layout;
        if (order.asker != asker_) work.forget(), asker_ = order.asker;
        in_own_l1(at, r.a), in_own_l1(at, r.b), in_own_l1(at, r.bias), in_own_l1(at, r.scales);
        in_own_l1(at, order.to.place);
        const bool isWhole = order.action == Action::ALL_TILES || order.action == Action::FAKE;
        if (isWhole && Form::A::ibShare != Form::B::ibShare) lead_ += order.asker == 0 ? 1 : -1;
    }
    template <typename T>
    static void in_own_l1(Site at, Placed<T>& data)
    {
        if (!data.isInL1) return;
        const LocalTensor<uint8_t> own(TPosition::TSCM, data.inL1.GetPhyAddr(), data.inL1.GetLength(), at);
        data.inL1 = own.template ReinterpretCast<T>();
    }

    void perform(Site at, Order<Form>& order)
    {
        Request<Form>& r = order.request;
        auto answer = [at] { call(at, "Answer"); };
        if (order.action == Action::ONE_TILE) return work.compute(at, r, order.adds);
        if (order.to.place.isInL1) hand_over(at, HardEvent::MTE1_FIX);
        if (order.action == Action::WRITE_TILE) work.write(at, r, order.to);
        if (order.action == Action::ALL_TILES) work.all_tiles(at, r, order.to);
        if (order.action == Action::EACH_TILE) work.all_tiles(at, r, order.to, order.adds, answer);
        if constexpr (Form::IS_BATCH) {
            if (order.action == Action::BATCH) work.all_matrices(at, r, order.batch, order.to, order.adds);
        }
        if (order.to.place.isInL1) hand_over(at, HardEvent::FIX_MTE1);
        if (order.action != Action::EACH_TILE) answer();
        if (order.action == Action::WRITE_TILE) {
            work.drain(at);
        } else {
            work.end(at, r);
        }
    }

    TCubeTiling layout_;
    int32_t asker_ = 0, lead_ = 0;
};

// REGIST_MATMUL_OBJ makes it, on each core. On a Vector core it lives to the end of the kernel.
class Connection {
public:
    // The arguments are the objects, each followed by its tiling, unless that is constant or comes with Init.
    template <typename First, typename... Rest>
    Connection(Site at, TPipe* pipe, First& first, Rest&&... rest)
        : at_(at), pipe_(pipe), isConnected_(!First::IS_DUAL_MASTER)
    {
        isServer_ = isConnected_ && call(at, "Connect");
        auto enrol = [&](auto& object, const TCubeTiling* tiling) {
            using Object = std::decay_t<decltype(object)>;
            stop(at, count_ == MOST_OBJECTS, AICPROF_TEXT("REGIST_MATMUL_OBJ takes at most 4 Matmul objects"));
            stop(at, Object::IS_DUAL_MASTER != First::IS_DUAL_MASTER || Object::SHARES_BOTH != First::SHARES_BOTH,
                 AICPROF_TEXT("all Matmul objects of a kernel must agree in enableMixDualMaster, and in whether "
                              "both A and B have IBSHARE"));
            using Own = std::remove_pointer_t<decltype(object.service())>;
            services_[count_] = {object.service(),
                                 [](void* own, Job* job, TPipe* its) { static_cast<Own*>(own)->run(job, its); },
                                 [](void* own) { return static_cast<Own*>(own)->is_out_of_step(); }, {}};
            if (!isServer_) object.enrol(at, count_, tiling, pipe);
            if (isServer_) call(at, "OfferTiling", tiling ? &(services_[count_].tiling = *tiling) : nullptr);
            ++count_;
        };
        in_pairs(enrol, first, rest...);
    }
    ~Connection()
    {
        if (isConnected_ && !isServer_) call(at_, "Disconnect");
    }
    bool is_server() const { return isServer_; }

    void serve()
    {
        TPipe* pipe = pipe_ ? pipe_ : GetTPipePtr(at_);
        while (Job* job = reinterpret_cast<Job*>(call(at_, "NextRequest"))) {
            for (Job* next = nullptr; job; job = next) {
                stop(job->at, job->object >= count_,
                     AICPROF_TEXT("the Cube core and the Vector cores give different objects to REGIST_MATMUL_OBJ"));
                next = job->next, services_[job->object].run(services_[job->object].own, job, pipe);
            }
        }
        for (int32_t index = 0; index < count_; ++index)
            if (services_[index].is_out_of_step(services_[index].own))
                call(at_, "Hazard", "invalid-sync",
                     AICPROF_TEXT("With IBSHARE, the Cube core takes an IterateAll from each Vector core in turn, "
                                  "and here one calls it more often than the other. It hangs on the chip."),
                     AICPROF_TEXT("Let the other core call IterateAll with fakeMsg set to true."), "IterateAll");
    }

    // Calls `take` with each object and its tiling, which may be null.
    template <typename Take>
    static void in_pairs(const Take&)
    {}
    template <typename Take, typename Object>
    static void in_pairs(const Take& take, Object& object)
    {
        take(object, nullptr);
    }
    template <typename Take, typename Object, typename Next, typename... Rest>
    static void in_pairs(const Take& take, Object& object, Next&& next, Rest&&... rest)
    {
        if constexpr (std::is_convertible_v<Next, const void*>) {
            take(object, static_cast<const TCubeTiling*>(static_cast<const void*>(next))), in_pairs(take, rest...);
        } else {
            take(object, nullptr), in_pairs(take, next, rest...);
        }
    }

private:
    static constexpr int32_t MOST_OBJECTS = 4;
    struct Entry {
        void* own;
        void (*run)(void*, Job*, TPipe*);
        bool (*is_out_of_step)(void*);
        TCubeTiling tiling;
    };

    Site at_;
    TPipe* pipe_;
    Entry services_[MOST_OBJECTS] = {};
    int32_t count_ = 0;
    bool isConnected_, isServer_ = false;
};

}  // namespace aicprof::matmul
