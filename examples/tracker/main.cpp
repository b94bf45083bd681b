// Tracks drifting targets from noisy positions, with one call of a Kalman step for all of them. A right
// filter beats its sensor, and its errors are as large as its own covariances say.
#include "kalman.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

constexpr int axes = 3, states = 2 * axes, steps = 200; // a state is a position, then a velocity
constexpr double interval = 0.1, sensor_noise = 2, velocity_noise = 0.05;

struct Model {
    std::array<double, states * states> motion{}, motion_noise{};
    std::array<double, axes * states> sensor{};
    std::array<double, axes * axes> noise{};

    Model()
    {
        for (int i = 0; i < states; i++) motion[i * states + i] = 1;
        for (int i = 0; i < axes; i++) {
            motion[i * states + axes + i] = interval;
            motion_noise[(axes + i) * (states + 1)] = velocity_noise * velocity_noise;
            sensor[i * states + i] = 1;
            noise[i * axes + i] = sensor_noise * sensor_noise;
        }
    }
};

int main()
{
    const Model model;
    std::mt19937 engine;
    auto normal = [&](double deviation) { return std::normal_distribution(0.0, deviation)(engine); };
    std::vector<double> truth(TRACKS * states), estimates(truth.size()), seen(TRACKS * axes);
    std::vector<double> covariances(TRACKS * states * states);
    for (size_t i = 0; i < truth.size(); i++) {
        truth[i] = normal(10);
        covariances[i * states + i % states] = 100;
    }

    for (int step = 0; step < steps; step++) {
        for (size_t i = 0; i < seen.size(); i++) {
            double *position = &truth[i / axes * states + i % axes], *velocity = position + axes;
            *position += interval * *velocity;
            *velocity += normal(velocity_noise);
            seen[i] = *position + normal(sensor_noise);
        }
        if (kalman_tracks(estimates.data(), covariances.data(), seen.data(), model.motion.data(),
                          model.motion_noise.data(), model.sensor.data(), model.noise.data()) != KILN_OK)
            return 1;
    }

    double squares = 0, variances = 0;
    for (size_t i = 0; i < truth.size(); i++) {
        if (i % states >= axes) continue;
        squares += std::pow(estimates[i] - truth[i], 2);
        variances += covariances[i * states + i % states];
    }
    double error = std::sqrt(squares / seen.size()), expected = std::sqrt(variances / seen.size());
    bool right = error < sensor_noise / 3 && std::abs(error / expected - 1) < 0.1;
    std::printf("%d tracks, sensor error %.2f, filter error %.2f, expected %.2f: %s\n", TRACKS, sensor_noise,
                error, expected, right ? "ok" : "WRONG");
    return right ? 0 : 1;
}
