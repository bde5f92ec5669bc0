// Makes a shader's variant without fog at run time: variant shaders/fog.frag.spv
#include <eggshade.hpp>

#include <fstream>
#include <iostream>
#include <iterator>

int main(int argc, char **argv) try {
    if (argc != 2) throw eggshade::Error("usage: variant SHADER");
    std::ifstream file(argv[1], std::ios::binary);
    const std::string shader(std::istreambuf_iterator<char>(file), {});

    const eggshade::Optimizer optimizer{"--set-spec-const-default-value", "0:false", "--freeze-spec-const"};
    const std::vector<uint32_t> words = optimizer.run(shader).words();
    std::cout << shader.size() / 4 << " words became " << words.size() << '\n';
} catch (const eggshade::Error &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
