"""Learn the two noise levels of a Kalman filter that tracks a moving point in the plane."""

import autograd.numpy as np
import optim

dt = 0.5
F = np.kron(np.array([[1, dt], [0, 1]]), np.eye(2))  # the state is x, y and their velocities
G = np.kron(np.array([[dt**2 / 2], [dt]]), np.eye(2))
H = np.eye(2, 4)

rng = np.random.default_rng(1)
state, readings = np.zeros(4), []
for _ in range(40):
    state = F @ state + G @ rng.normal(0, 0.3, 2)
    readings.append(H @ state + rng.normal(0, 0.5, 2))
readings = np.array(readings)


def loss(log_noise):
    """−log p(readings), up to a constant, from the filter's surprise at each of them."""
    push, blur = np.exp(log_noise)
    Q, R = push**2 * G @ G.T, np.diag([blur**2, blur**2])
    mean, P, total = np.zeros(4), np.eye(4), 0.0
    for z in readings:
        mean, P = F @ mean, F @ P @ F.T + Q
        surprise, S = z - H @ mean, H @ P @ H.T + R
        gain = P @ H.T @ np.linalg.inv(S)
        mean, P = mean + gain @ surprise, (np.eye(4) - gain @ H) @ P
        total += 0.5 * (surprise @ np.linalg.solve(S, surprise) + np.linalg.slogdet(S)[1])
    return total


start = np.log([1.0, 1.0])
push, blur = np.exp(optim.minimize(loss, start).x)
print(f"acceleration noise {push:.2f} (truly 0.3), sensor noise {blur:.2f} (truly 0.5)")
