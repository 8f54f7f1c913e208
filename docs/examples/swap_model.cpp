// One thread replaces the model while another runs it. The running thread never waits, takes no
// lock, and neither allocates nor frees.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <ffnn.hpp>
#include <thread>

class SwappableSession
{
  public:
    explicit SwappableSession(ffnn::Session first) : current_(std::move(first))
    {
    }

    // For the one thread that runs.
    void run(std::span<const float> input, std::span<float> output)
    {
        if (ffnn::Session *offer = offer_.load(std::memory_order_acquire)) {
            std::swap(current_, *offer);
            offer_.store(nullptr, std::memory_order_release);
        }
        current_.run(input, output);
    }

    // For the one thread that loads. It waits for the next run, and then frees the old session.
    void replace(ffnn::Session next)
    {
        offer_.store(&next, std::memory_order_release);
        while (offer_.load(std::memory_order_acquire))
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

  private:
    ffnn::Session current_;
    std::atomic<ffnn::Session *> offer_ = nullptr;
};

// It multiplies by its version. A real program would call ffnn::Model::load().
static ffnn::Session open_version(int version)
{
    const std::array weights = {static_cast<float>(version)};
    return ffnn::Session(ffnn::Builder().input(1).dense(1, 1, weights).build(),
                         {.max_tile_rows = 1});
}

int main()
try {
    constexpr int last_version = 20;
    SwappableSession session(open_version(0));
    std::thread loader([&] {
        for (int version = 1; version <= last_version; version++)
            session.replace(open_version(version));
    });

    const std::array input = {1.0f};
    std::array output = {0.0f};
    int changes = 0;
    while (output[0] != last_version) {
        const float before = output[0];
        session.run(input, output);
        changes += output[0] != before;
    }
    loader.join();
    std::printf("the loop saw %d changes, and ends on version %g\n", changes, output[0]);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
