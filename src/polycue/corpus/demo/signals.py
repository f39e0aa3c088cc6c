"""Synthesise a demo recording's head and wrist motion, tracker tables and voice."""

import numpy as np

from polycue.arrays import Array
from polycue.corpus.demo.script import RecordingSpec

SAMPLE_RATE = 16_000
TRACKER_RATE = 60
TRACKER_COLUMNS = ("time", "pos_x", "pos_y", "pos_z", "rot_x", "rot_y", "rot_z", "rot_w")
SHOULDER_POSITION = np.array([0.2, 1.35, 0.0])
"""Of the moving arm, in metres from the floor under the person: x right, y up, z to the camera."""

# Each random quantity has its own generator, so that a change to one affects no other.
_HEAD_SEED, _WRIST_SEED, _VOICE_SEED, _TRACKER_SEED = range(1, 5)


def _compute_sway(spec: RecordingSpec, seed: int, times: Array) -> Array:
    """Return (T, 6) smooth noise in [-1, 1]: each column is the mean of three slow sines."""
    rng = np.random.default_rng((*spec.recording_seed, seed))
    frequencies, phases = rng.uniform(0.2, 0.9, (3, 6)), rng.random((3, 6))
    return np.sin(2 * np.pi * (frequencies * times[:, None, None] + phases)).mean(axis=1)


def compute_head_pose(spec: RecordingSpec, times: Array) -> Array:
    """Compute the head's pose at `times` (T,), in seconds. It is independent of the class.

    Returns
    -------
    ndarray, shape (T, 6)
        The offset from the resting position in metres, and a rotation vector in radians.
    """
    return _compute_sway(spec, _HEAD_SEED, times) * [0.035, 0.018, 0.05, 0.05, 0.05, 0.16]


def compute_wrist_pose(spec: RecordingSpec, times: Array) -> Array:
    """Compute the pose of the gesturing wrist at `times` (T,), in seconds.

    Returns
    -------
    ndarray, shape (T, 6)
        The position in metres, and a rotation vector in radians.
    """
    rest_pose = np.array([0.27, 0.85, 0.05, 0, 0, 0])
    lift_direction = np.array([0.2, 0.25, 0, 0, 0.3, 0.6])
    apex_pose = np.array([0.25, 1.25, 0.3, 0.6, 0, 0]) + spec.arm_lift * lift_direction
    tremor = _compute_sway(spec, _WRIST_SEED, times) * [0.02, 0.02, 0.02, 0.15, 0.15, 0.15]
    return rest_pose + spec.compute_intensity(times)[:, None] * (apex_pose - rest_pose) + tremor


def synthesize_tracker_rows(spec: RecordingSpec, stream: str) -> Array:
    """Simulate the tracker of the `stream` "head" or "wrist".

    Returns
    -------
    ndarray, shape (N, 8)
        `TRACKER_COLUMNS`. As in real trackers, timestamps jitter and quaternions change sign.
    """
    row_count = round(spec.duration * TRACKER_RATE)
    jitter_rng = np.random.default_rng((*spec.recording_seed, _TRACKER_SEED))
    jitter = jitter_rng.uniform(-0.25, 0.25, row_count - 1)
    times = (np.arange(row_count) + np.append(0, jitter)) / TRACKER_RATE
    if stream == "head":
        seed, pose = _HEAD_SEED, compute_head_pose(spec, times) + np.array([0, 1.6, 0, 0, 0, 0])
    else:
        seed, pose = _WRIST_SEED, compute_wrist_pose(spec, times)
    noise_rng = np.random.default_rng((*spec.recording_seed, _TRACKER_SEED, seed))
    pose += noise_rng.normal(0, 1e-4, pose.shape)
    subject_rng = np.random.default_rng((*spec.subject_seed, 0, 0, _TRACKER_SEED))
    subject_position = subject_rng.uniform(-0.5, 0.5, 3) * [1, 0.2, 1]
    angle = np.linalg.norm(pose[:, 3:], axis=1, keepdims=True)
    quaternion = np.hstack([pose[:, 3:] * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2)])
    sign = np.cumprod(np.where(noise_rng.random(row_count) < 0.03, -1, 1))
    return np.column_stack([times, pose[:, :3] + subject_position, quaternion * sign[:, None]])


def synthesize_voice(spec: RecordingSpec) -> Array:
    """Synthesise a hum over room noise, with an amplitude that follows the expression.

    `spec.excitement` raises its pitch over time, strengthens its high harmonics and speeds up its
    amplitude modulation. The subject determines the initial pitch and the formant.

    Returns
    -------
    ndarray, shape (samples,)
        A float32 waveform at `SAMPLE_RATE`.
    """
    subject_rng = np.random.default_rng((*spec.subject_seed, 0, 0, _VOICE_SEED))
    pitch, formant = subject_rng.uniform([120, 600], [190, 850])
    times = np.arange(round(spec.duration * SAMPLE_RATE)) / SAMPLE_RATE
    progress = np.interp(times, spec.phase_boundaries[[1, 4]], [0, 1])
    cycles = np.cumsum(pitch * 2 ** (0.45 * spec.excitement * progress)) / SAMPLE_RATE
    harmonics = np.arange(1, 21)
    resonance = 1 + 2 * np.exp(-(((harmonics * pitch - formant) / 200) ** 2))
    gains = resonance * harmonics ** (0.5 * spec.excitement - 1.5)
    phases = np.linspace(0, 1, 257)
    wavetable = gains @ np.sin(2 * np.pi * np.outer(harmonics, phases))
    hum = np.interp(cycles % 1, phases, wavetable / np.abs(wavetable).max())
    modulation = 0.75 + 0.25 * np.sin(2 * np.pi * (5 + 2 * spec.excitement) * times)
    noise = np.random.default_rng((*spec.recording_seed, _VOICE_SEED)).normal(0, 0.004, len(times))
    return (0.4 * spec.compute_intensity(times) * modulation * hum + noise).astype(np.float32)
