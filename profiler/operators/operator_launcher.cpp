// The main() of an operator project's kernel half: FOLDER BLOCKS, then a size for each argument of the
// kernel. An argument starts as the file of its number in FOLDER, if there is one, and ends there. Size -1 is
// null.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "aicprof/engine.h"

void aicprof_launch_operator(int blocks, uint8_t** arguments);

int main(int count, char** given)
{
    const auto nowhere = aicprof::Site::here("", 0);
    std::vector<uint8_t*> arguments(count - 3);
    auto file = [&](size_t index) { return std::string(given[1]) + "/" + std::to_string(index); };
    for (size_t index = 0; index < arguments.size(); ++index) {
        int64_t size = std::atoll(given[3 + index]);
        if (size < 0) continue;
        arguments[index] = reinterpret_cast<uint8_t*>(aicprof::call(nowhere, "Argument", index, size));
        if (FILE* content = std::fopen(file(index).c_str(), "rb")) {
            size_t read = std::fread(arguments[index], 1, size, content);
            aicprof::call(nowhere, "Copied", arguments[index], nullptr, read, false);
            std::fclose(content);
        }
    }
    aicprof_launch_operator(std::atoi(given[2]), arguments.data());
    for (size_t index = 0; index + 2 < arguments.size(); ++index) {  // all but the workspace and the tiling
        if (FILE* content = arguments[index] ? std::fopen(file(index).c_str(), "wb") : nullptr) {
            std::fwrite(arguments[index], 1, std::atoll(given[3 + index]), content);
            std::fclose(content);
        }
    }
    return 0;
}
