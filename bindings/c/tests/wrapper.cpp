// Uses the installed C++ wrapper. The test script makes its files with the command.
#include <eggshade.hpp>

#include <array>
#include <cassert>
#include <fstream>
#include <iterator>

static std::string load(const char *name) {
    std::ifstream file(name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

int main() {
    const std::string fog = load("fog.spv");
    const eggshade::Result hoisted = eggshade::Optimizer{"--hoist-uniforms=1:7"}.run(fog);
    assert(hoisted.text() == load("hoisted.spv") && hoisted.warning().empty());
    assert(4 * hoisted.evaluator().size() == load("hoisted.evaluator.spv").size());
    assert(hoisted.evaluate({std::array<float, 1>{0.5f}}).size() == 16);

    const eggshade::Result plain = eggshade::Optimizer().run(fog);
    assert(plain.evaluator().empty() && plain.report().find("\"optimized\"") != std::string::npos);
    assert(eggshade::check(fog, plain.words()).verdict == eggshade::Verdict::Same);
    assert(eggshade::check(fog, load("clear.spv")).verdict == eggshade::Verdict::Different);
    assert((eggshade::Optimizer{"--emit", "wgsl"}.run(fog).text().find("@fragment") != std::string_view::npos));
    try {
        eggshade::Optimizer{"--target", "abacus"};
    } catch (const eggshade::Error &error) {
        return std::string(error.what()).find("abacus") == std::string::npos;
    }
    return 1;
}
