// The main() of an operator project's host half. host_half.py builds it with that, and reads what it writes.
//   REPLY                  writes the definitions of the project's operators, as JSON
//   REPLY REQUEST NAME     infers shapes and tiles for one call
#include <fstream>
#include <iomanip>
#include <string_view>

#include "register/op_def_registry.h"
#include "register/template_keys.h"

namespace {

std::ofstream reply;

template <typename Values, typename Write>
void write_array(const Values& values, Write write)
{
    const char* separator = "";
    reply << '[';
    for (const auto& value : values) {
        reply << separator;
        write(value);
        separator = ",";
    }
    reply << ']';
}

template <typename Values>
void write_numbers(const Values& values)
{
    write_array(values, [](auto value) { reply << static_cast<int64_t>(value); });
}

// A JSON object of the reply. It is closed when it goes out of scope.
class JsonObject {
public:
    JsonObject() { reply << '{'; }
    ~JsonObject() { reply << '}'; }

    // The caller writes the value next.
    void key(const std::string& name)
    {
        reply << separator_ << std::quoted(name) << ':';
        separator_ = ",";
    }
    // A number or a bool.
    template <typename Value>
    void scalar(const std::string& name, Value value)
    {
        key(name);
        reply << value;
    }
    void text(const std::string& name, const std::string& value) { scalar(name, std::quoted(value)); }
    template <typename Values, typename Write>
    void array(const std::string& name, const Values& values, Write write)
    {
        key(name);
        write_array(values, write);
    }
    template <typename Values>
    void numbers(const std::string& name, const Values& values)
    {
        key(name);
        write_numbers(values);
    }
    void bytes(const std::string& name, const std::string& value)
    {
        numbers(name, std::vector<uint8_t>(value.begin(), value.end()));
    }

private:
    const char* separator_ = "";
};

// An operator with what its definition says for this chip.
struct Configured {
    ops::OpDef op;
    ops::OpAICoreConfig config;
};

// A subfamily also runs what is built for its parent.
Configured for_this_chip(ops::OpDef op)
{
    std::string family = AICPROF_SOC_FAMILY;
    std::transform(family.begin(), family.end(), family.begin(), ::tolower);
    auto& configs = op.core_.configs;
    for (const auto& added : aicprof::op::addedConfigs) {  // AddConfig goes before these
        if (std::string_view(added.op) == op.name_) configs.emplace(added.soc, added.make());
    }
    auto found = configs.find(family);
    if (found == configs.end()) found = configs.find(AICPROF_PARENT_SOC_FAMILY);
    ops::OpAICoreConfig config;
    if (found != configs.end()) config = found->second;
    for (const ops::OpParamDef& input : config.inputs_) op.Input(input.name.c_str()) = input;
    for (const ops::OpParamDef& output : config.outputs_) op.Output(output.name.c_str()) = output;
    if (auto registered = aicprof::op::functions_of(op.name_).tiling) op.core_.tiling = registered;
    return {op, config};
}

// The kind of an attribute is that of its elements, after this prefix if it is a list.
constexpr std::string_view LIST_PREFIX = "list of ";

bool is_list(const ops::OpAttrDef& attribute) { return attribute.kind.rfind(LIST_PREFIX, 0) == 0; }

void write_parameter(const ops::OpParamDef& parameter)
{
    JsonObject json;
    json.text("name", parameter.name);
    json.scalar("option", parameter.option);
    json.numbers("types", parameter.types);
    json.numbers("formats", parameter.formats);
    json.scalar("any_type", parameter.anyType);
    json.scalar("any_format", parameter.anyFormat);
    json.text("type_of", parameter.typeOf);
    json.text("shape_of", parameter.shapeOf);
    json.text("form", parameter.form);
    json.array("initial", parameter.initial, [](double value) { reply << std::setprecision(17) << value; });
}

void write_attribute(const ops::OpAttrDef& attribute)
{
    JsonObject json;
    json.text("name", attribute.name);
    json.text("element", is_list(attribute) ? attribute.kind.substr(LIST_PREFIX.size()) : attribute.kind);
    json.scalar("is_list", is_list(attribute));
    json.scalar("option", attribute.option);
    json.bytes("default", attribute.bytes);
}

void write_operator(ops::OpDef (*define)())
{
    auto [op, config] = for_this_chip(define());
    JsonObject json;
    json.text("name", op.name_);
    json.array("inputs", op.inputs_, write_parameter);
    json.array("outputs", op.outputs_, write_parameter);
    json.array("attributes", op.attrs_, write_attribute);
    json.array("chips", op.core_.configs, [](const auto& entry) { reply << std::quoted(entry.first); });
    json.text("kernel_file", config.extras_["opFile.value"]);
    json.text("kernel_name", config.extras_["opInterface.value"]);
    json.scalar("has_tiling", op.core_.tiling != nullptr);
    json.scalar("infers_shapes", aicprof::op::functions_of(op.name_).inferShape != nullptr);
}

void write_tiling_field(const aicprof::op::Field& field)
{
    JsonObject json;
    json.text("struct", field.owner);
    json.text("type", field.type);
    json.text("name", field.name);
    json.scalar("length", field.length);
}

void write_tiling_structs()
{
    JsonObject json;
    for (const auto& [owner, tiling_struct] : aicprof::op::tilingClasses) json.text(owner, tiling_struct);
}

// Several sources may include one definition. Each then adds it.
std::vector<ops::OpDef (*)()> distinct_definitions()
{
    std::vector<ops::OpDef (*)()> distinct;
    std::set<std::string> names;
    for (auto define : aicprof::op::definitions) {
        if (names.insert(define().name_).second) distinct.push_back(define);
    }
    return distinct;
}

void write_definitions()
{
    JsonObject json;
    json.array("operators", distinct_definitions(), write_operator);
    json.array("tiling_fields", aicprof::op::fields, write_tiling_field);
    json.key("tiling_structs");
    write_tiling_structs();
}

// A request is a row of 64-bit numbers. Bytes come after their count.
class Request {
public:
    explicit Request(const char* path) : file_(path, std::ios::binary) {}

    template <typename T = int64_t>
    T number()
    {
        T value = 0;
        file_.read(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }
    std::string bytes()
    {
        std::string value(number(), '\0');
        file_.read(value.data(), value.size());
        return value;
    }
    gert::Shape shape()
    {
        gert::Shape result;
        for (int64_t dims = number(); dims > 0; --dims) result.AppendDim(number());
        return result;
    }
    // The definition may lack the attributes, so each comes with its name and its kind.
    aicprof::op::Attribute attribute()
    {
        aicprof::op::Attribute result;
        result.name = bytes();
        result.element = bytes();
        if (result.element == "string") {
            result.text = bytes();
            return result;
        }
        for (int64_t count = number(); count > 0; --count) {
            if (result.element == "float") result.numbers.push_back(number<double>());
            else result.numbers.push_back(number());
        }
        return result;
    }
    // Appends the tensors of one input or output of the definition, and returns where they are in `all`.
    gert::AnchorInstanceInfo tensors(std::vector<gert::Tensor>& all)
    {
        const gert::AnchorInstanceInfo place{all.size(), static_cast<size_t>(number())};
        while (all.size() < place.start_ + place.count_) {
            gert::Tensor& tensor = all.emplace_back();
            tensor.isShaped_ = number();
            tensor.type_ = static_cast<ge::DataType>(number());
            tensor.format_ = static_cast<ge::Format>(number());
            tensor.origin_ = shape();
            tensor.storage_ = shape();
            tensor.data_ = contents_.emplace_back(bytes()).data();
        }
        return place;
    }

private:
    std::ifstream file_;
    std::deque<std::string> contents_;  // to which the tensors point
};

void read_operands(const ops::OpDef& op, Request& request, gert::TilingContext& context)
{
    for (const ops::OpParamDef& input : op.inputs_) {
        context.inputPlaces_.push_back(request.tensors(context.inputs_));
        const bool is_absent = input.option != ops::DYNAMIC && context.inputPlaces_.back().count_ == 0;
        if (is_absent) context.inputs_.emplace_back();
    }
    for (size_t index = 0; index < op.outputs_.size(); ++index)
        context.outputPlaces_.push_back(request.tensors(context.outputs_));
    for (int64_t count = request.number(); count > 0; --count)
        context.attrs_.values_.push_back(request.attribute());
}

// Next in the request are choices of the outputs' types. Returns the index of the one that the project
// infers, or else 0.
int64_t choose_types(const aicprof::op::Functions& functions, gert::Node& node, Request& request)
{
    std::vector<std::vector<ge::DataType>> choices(request.number());
    for (auto& types : choices) {
        for (const auto& place : node.outputPlaces_)
            types.insert(types.end(), place.count_, static_cast<ge::DataType>(request.number()));
    }
    if (choices.size() == 1 || !functions.inferType) return 0;
    gert::InferDataTypeContext inference{node};
    if (functions.inferType(&inference) != ge::GRAPH_SUCCESS) return 0;
    std::vector<ge::DataType> inferred;
    for (const gert::Tensor& output : inference.outputs_) inferred.push_back(output.type_);
    const auto found = std::find(choices.begin(), choices.end(), inferred);
    if (found == choices.end()) return 0;
    node.outputs_ = inference.outputs_;
    return found - choices.begin();
}

bool has_output_shapes(const gert::Node& node)
{
    return std::all_of(node.outputs_.begin(), node.outputs_.end(), [](const gert::Tensor& output) {
        return output.isShaped_ && output.GetShapeSize() >= 0;
    });
}

// An optional output for which nothing is inferred is not asked for, and so has no elements.
void empty_unshaped_options(const ops::OpDef& op, gert::Node& node)
{
    for (size_t index = 0; index < op.outputs_.size(); ++index) {
        if (op.outputs_[index].option != ops::OPTIONAL) continue;
        gert::Tensor& output = node.outputs_[node.outputPlaces_[index].start_];
        if (output.isShaped_) continue;
        output.origin_ = output.storage_ = gert::Shape{0};
        output.isShaped_ = true;
    }
}

// Gives a shape to each output that has none. Returns false if the project refuses the inputs.
bool infer_shapes(const aicprof::op::Functions& functions, gert::Node& node)
{
    if (functions.inferShape == nullptr || has_output_shapes(node)) return true;
    gert::InferShapeContext inference{node, {}};
    if (functions.inferShape(&inference) != ge::GRAPH_SUCCESS) return false;
    for (size_t index = 0; index < node.outputs_.size(); ++index) {
        gert::Tensor& output = node.outputs_[index];
        if (output.isShaped_) continue;
        output = inference.outputs_[index];
        output.storage_ = output.origin_;
    }
    return true;
}

// Returns false if the project refuses the inputs.
bool tile(const ops::OpDef& op, const aicprof::op::Functions& functions, gert::TilingContext& context)
{
    context.compileInfo_ = functions.compileInfo;
    gert::TilingParseContext parsing{context};
    if (functions.parse != nullptr && functions.parse(&parsing) != ge::GRAPH_SUCCESS) return false;
    return op.core_.tiling(&context) == ge::GRAPH_SUCCESS;
}

// Copies each tiling struct that is still alive to the memory that SetDataPtr gave it.
void save_attached_structs()
{
    for (const auto& [tiling_struct, memory] : aicprof::op::attached) {
        const auto [address, size_bytes] = tiling_struct;
        std::memcpy(memory, address, size_bytes);
    }
    aicprof::op::attached.clear();
}

void write_shape(const gert::Tensor& tensor)
{
    if (!tensor.isShaped_) {
        reply << "null";
        return;
    }
    const int64_t* sizes = &tensor.origin_[0];
    write_numbers(std::vector(sizes, sizes + tensor.origin_.GetDimNum()));
}

void write_template_parameter(const aicprof::op::TemplateParameter& parameter)
{
    JsonObject json;
    json.text("name", parameter.name);
    json.scalar("bits", parameter.bits);
    json.scalar("is_type", parameter.isType);
    json.numbers("values", parameter.values);
}

void write_tiling(const ops::OpDef& op, Request request)
{
    gert::TilingContext context;
    context.name_ = op.name_;
    read_operands(op, request, context);
    const aicprof::op::Functions& functions = aicprof::op::functions_of(op.name_);
    const int64_t choice = choose_types(functions, context, request);
    const bool inferred = infer_shapes(functions, context);
    empty_unshaped_options(op, context);
    const bool needs_tiling = request.number();
    const bool tiled = needs_tiling && inferred && has_output_shapes(context) && tile(op, functions, context);
    save_attached_structs();

    JsonObject json;
    json.scalar("inferred", inferred);
    json.scalar("tiled", tiled);
    json.scalar("choice", choice);
    json.scalar("blocks", context.blocks_);
    json.text("blocks_file", context.blocksFile_);
    json.scalar("blocks_line", context.blocksLine_);
    json.scalar("key", context.key_);
    json.scalar("workspace_bytes", context.workspaces_[0]);
    json.array("template", aicprof::op::usedTemplate, write_template_parameter);
    json.array("declared_templates", aicprof::op::declared_templates(), [](const auto& declared) {
        JsonObject entry;
        entry.text("file", declared.first);
        entry.array("parameters", declared.second, write_template_parameter);
    });
    json.array("shapes", context.outputPlaces_, [&](const gert::AnchorInstanceInfo& place) {
        const gert::Tensor* first = context.outputs_.data() + place.start_;
        write_array(std::vector(first, first + place.count_), write_shape);
    });
    json.bytes("data", context.tiling_.bytes_.substr(0, context.tiling_.size_));
}

}  // namespace

int main(int argc, char** argv)
{
    reply.open(argv[1]);
    reply << std::boolalpha;
    if (argc == 2) {
        write_definitions();
    } else {
        const char* request_path = argv[2];
        const std::string name = argv[3];
        for (auto define : distinct_definitions()) {
            const ops::OpDef op = define();
            if (op.name_ == name) write_tiling(for_this_chip(op).op, Request(request_path));
        }
    }
    reply.close();
    return 0;
}
