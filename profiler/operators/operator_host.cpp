// The main() of an operator project's host half. host_half.py builds it with that, and reads what it writes.
//   REPLY                  writes the definitions of the project's operators, as JSON
//   REPLY REQUEST NAME     infers shapes and tiles for one call
#include <fstream>
#include <iterator>

#include "register/op_def_registry.h"
#include "register/template_keys.h"

namespace {

std::ofstream reply;

template <typename Values, typename Write>
void list(const char* key, const Values& values, Write write)
{
    reply << '"' << key << "\":[";
    for (auto each = std::begin(values); each != std::end(values); ++each) {
        if (each != std::begin(values)) reply << ',';
        write(*each);
    }
    reply << ']';
}

template <typename Values>
void numbers(const char* key, const Values& values)
{
    list(key, values, [](auto each) { reply << static_cast<int64_t>(each); });
}

void bytes(const char* key, const std::string& text)
{
    numbers(key, std::vector<uint8_t>(text.begin(), text.end()));
}

void describe_tensor(const ops::OpParamDef& tensor)
{
    reply << R"({"name":")" << tensor.name << R"(","option":)" << tensor.option << ',';
    numbers("types", tensor.types), reply << ',', numbers("formats", tensor.formats), reply << '}';
}

void describe_operator(const ops::OpDef& op)
{
    reply << R"({"name":")" << op.name_ << "\",";
    list("inputs", op.inputs_, describe_tensor), reply << ',';
    list("outputs", op.outputs_, describe_tensor), reply << ',';
    list("attributes", op.attrs_, [](const ops::OpAttrDef& each) {
        reply << R"({"name":")" << each.name << R"(","kind":")" << each.kind << R"(","option":)"
              << each.option << ',';
        bytes("default", each.bytes), reply << '}';
    });
    auto own = aicprof_templates.size() == 1 ? aicprof_templates.begin() : aicprof_templates.find(op.name_);
    reply << ',';
    list("template", own == aicprof_templates.end() ? aicprof::op::Template() : own->second,
         [](const auto& each) {
             reply << R"({"bits":)" << each.bits << R"(,"is_type":)" << (each.isType ? "true," : "false,");
             numbers("values", each.values), reply << '}';
         });
    reply << R"(,"infers_shapes":)" << (op.inferShape_ != nullptr ? "true}" : "false}");
}

void describe()
{
    list("operators", aicprof::op::definitions, describe_operator), reply << ',';
    list("fields", aicprof::op::fields, [](const aicprof::op::Field& each) {
        reply << "[\"" << each.owner << "\",\"" << each.type << "\",\"" << each.name << "\"," << each.length
              << ']';
    });
    reply << ',', list("classes", aicprof::op::tilingClasses, [](const auto& each) {
        reply << "[\"" << each.first << "\",\"" << each.second << "\"]";
    });
}

// A request is a row of 64-bit numbers. Bytes come after their count.
struct Request : std::ifstream {
    using std::ifstream::ifstream;
    int64_t number()
    {
        int64_t value = 0;
        read(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }
    std::string text()
    {
        std::string value(number(), '\0');
        read(value.data(), value.size());
        return value;
    }
    gert::Tensor tensor()
    {
        gert::Tensor result;
        result.given_ = number();
        result.type_ = static_cast<ge::DataType>(number());
        for (int64_t dims = number(); dims > 0; --dims) result.shape_.AppendDim(number());
        result.data_ = text();
        return result;
    }
};

void tile(const ops::OpDef& op, Request request)
{
    gert::InferShapeContext inference;
    gert::TilingContext context;
    context.name_ = op.name_;
    for (size_t each = 0; each < op.inputs_.size(); ++each) context.inputs_.push_back(request.tensor());
    for (size_t each = 0; each < op.outputs_.size(); ++each) context.outputs_.push_back(request.tensor());
    for (const ops::OpAttrDef& each : op.attrs_) {
        auto& value = context.attrs_.values_.emplace_back();
        value.isList = each.kind.rfind("list", 0) == 0;
        value.count_ = request.number();
        value.bytes_ = request.text();
    }

    auto given = [](const gert::Tensor& each) { return each.given_; };
    bool infers =
        op.inferShape_ != nullptr && !std::all_of(context.outputs_.begin(), context.outputs_.end(), given);
    static_cast<gert::Node&>(inference) = context;
    bool inferred = !infers || op.inferShape_(&inference) == ge::GRAPH_SUCCESS;
    for (size_t each = 0; each < context.outputs_.size(); ++each) {
        if (!context.outputs_[each].given_) context.outputs_[each] = inference.outputs_[each];
    }
    bool shaped = inferred && std::all_of(context.outputs_.begin(), context.outputs_.end(), given);
    const aicprof::op::Functions& beside = aicprof::op::functions[op.name_];
    context.compileInfo_ = beside.compileInfo;
    bool parsed = beside.parse == nullptr || beside.parse(&context) == ge::GRAPH_SUCCESS;
    bool tiled =
        shaped && parsed && op.core_.tiling != nullptr && op.core_.tiling(&context) == ge::GRAPH_SUCCESS;

    reply << std::boolalpha << R"("inferred":)" << inferred << R"(,"tiled":)" << tiled << R"(,"blocks":)"
          << context.blocks_ << R"(,"key":)" << context.key_ << R"(,"workspace_bytes":)"
          << context.workspaces_[0] << ',';
    list("shapes", context.outputs_, [](const gert::Tensor& each) {
        if (!each.given_) return void(reply << "null");
        reply << '{',
            numbers("dims", std::vector(&each.shape_[0], &each.shape_[0] + each.shape_.GetDimNum())),
            reply << '}';
    });
    reply << ',', bytes("data", context.tiling_.bytes_.substr(0, context.tiling_.size_));
}

}  // namespace

int main(int count, char** arguments)
{
    reply.open(arguments[1]);
    for (ops::OpDef& each : aicprof::op::definitions) {
        const aicprof::op::Functions& beside = aicprof::op::functions[each.name_];
        if (beside.inferShape != nullptr) each.SetInferShape(beside.inferShape);
        if (beside.tiling != nullptr) each.AICore().SetTiling(beside.tiling);
    }
    reply << '{';
    if (count == 2) describe();
    for (const ops::OpDef& each : aicprof::op::definitions) {
        if (count > 2 && each.name_ == std::string(arguments[3]))
            tile(each, Request(arguments[2], std::ios::binary));
    }
    reply << '}';
    reply.close();
    return 0;
}
