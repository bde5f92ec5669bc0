// eggshade for C++17. Objects free themselves, and failures are thrown as eggshade::Error.
#ifndef EGGSHADE_HPP
#define EGGSHADE_HPP

#include <eggshade.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace eggshade {

struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The bytes of a vector, a string or an array, which must outlive it.
struct Bytes {
    const void *data;
    size_t size;

    Bytes(const void *start, size_t length) : data(start), size(length) {}
    template <class Container>
    Bytes(const Container &all) : data(all.data()), size(all.size() * sizeof *all.data()) {}
};

namespace detail {

inline std::string take(char *message) {
    std::unique_ptr<char, void (*)(void *)> owner(message, eggshade_free);
    return message ? message : "";
}

inline std::vector<const char *> pointers(const std::vector<std::string> &flags) {
    std::vector<const char *> all;
    for (const std::string &flag : flags) all.push_back(flag.c_str());
    return all;
}

}  // namespace detail

// What became of one shader. See the eggshade_result functions in <eggshade.h>.
class Result {
  public:
    explicit Result(eggshade_result *result) : result_(result, eggshade_result_free) {}

    // The output, if it is text such as WGSL. It lives as long as the result.
    std::string_view text() const {
        size_t size = 0;
        const void *bytes = eggshade_result_output(result_.get(), &size);
        return {static_cast<const char *>(bytes), size};
    }

    std::vector<uint32_t> words() const {
        std::vector<uint32_t> all(text().size() / sizeof(uint32_t));
        if (!all.empty()) std::memcpy(all.data(), text().data(), all.size() * sizeof(uint32_t));
        return all;
    }

    std::string report() const { return eggshade_result_report(result_.get()); }

    // Empty if there is none.
    std::string warning() const {
        const char *message = eggshade_result_warning(result_.get());
        return message ? message : "";
    }

    // Empty if nothing was hoisted.
    std::vector<uint32_t> evaluator() const {
        size_t count = 0;
        const uint32_t *first = eggshade_result_evaluator(result_.get(), &count);
        return {first, first + count};
    }

    // The bytes of the hoisted block.
    std::vector<uint8_t> evaluate(const std::vector<Bytes> &sources) const {
        std::vector<const void *> starts;
        std::vector<size_t> sizes;
        for (const Bytes &source : sources) {
            starts.push_back(source.data);
            sizes.push_back(source.size);
        }
        std::vector<uint8_t> block(eggshade_result_block(result_.get(), nullptr, nullptr));
        char *error = nullptr;
        if (eggshade_result_evaluate(result_.get(), starts.data(), sizes.data(), sizes.size(), block.data(), &error))
            throw Error(detail::take(error));
        return block;
    }

  private:
    std::shared_ptr<eggshade_result> result_;
};

// Takes the flags of `eggshade opt`. Threads may share one.
class Optimizer {
  public:
    explicit Optimizer(const std::vector<std::string> &flags = {}) {
        char *error = nullptr;
        optimizer_.reset(eggshade_optimizer_new(detail::pointers(flags).data(), flags.size(), &error),
                         eggshade_optimizer_free);
        if (!optimizer_) throw Error(detail::take(error));
    }
    Optimizer(std::initializer_list<std::string> flags) : Optimizer(std::vector<std::string>(flags)) {}

    std::string warnings() const { return detail::take(eggshade_optimizer_warnings(optimizer_.get())); }

    Result run(Bytes shader) const {
        char *error = nullptr;
        eggshade_result *result = eggshade_run(optimizer_.get(), shader.data, shader.size, &error);
        if (!result) throw Error(detail::take(error));
        return Result(result);
    }

  private:
    std::shared_ptr<eggshade_optimizer> optimizer_;
};

enum class Verdict { Same = EGGSHADE_SAME, Different = EGGSHADE_DIFFERENT, Undecided = EGGSHADE_UNDECIDED };

struct Check {
    Verdict verdict;
    std::string message;
};

// Takes the flags of `eggshade check`.
inline Check check(Bytes first, Bytes second, const std::vector<std::string> &flags = {}) {
    char *message = nullptr;
    int code = eggshade_check(detail::pointers(flags).data(), flags.size(), first.data, first.size, second.data,
                              second.size, &message);
    if (code == EGGSHADE_ERROR) throw Error(detail::take(message));
    return {static_cast<Verdict>(code), detail::take(message)};
}

}  // namespace eggshade

#endif
