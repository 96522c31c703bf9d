// Only this file names the attributes.
const aclTensor* Line(const aclTensor* x, double slopeOptional, const aclIntArray* offsets, const char* signName,
                      aclOpExecutor* executor)
{
    auto y = executor->AllocTensor(x->GetDataType());
    ADD_TO_LAUNCHER_LIST_AICORE(Line, OP_INPUT(x), OP_OUTPUT(y),
                                OP_ATTR(static_cast<float>(slopeOptional), offsets, signName));
    return y;
}
