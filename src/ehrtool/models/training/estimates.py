"""How long a BERT-base model takes on a device, from a timed matrix product."""

import time

from ehrtool.models.runtime.device import Device
from ehrtool.models.settings import Settings
from ehrtool.models.training.schedule import Schedule

_LAYER_COUNT = 12
_FLOPS_PER_LAYER_POSITION = 2 * 12 * 768**2
# The share of the matrix product's rate that training reaches, by `Device.is_cpu`. The CPU's was
# measured on steps of `bert-crf`, and the GPU's on an H200, where presets range from 0.17 to 0.27.
_EFFICIENCY = {True: 0.85, False: 0.2}
_PROBE_SECONDS = 0.1


def estimate_seconds(
    settings: Settings, device: Device, epoch_lengths: list[int], tagged_characters: int = 0
) -> float:
    """Return the time of a run for each of `epoch_lengths`, plus tagging `tagged_characters`."""
    steps = sum(Schedule.from_settings(settings, length).total_steps for length in epoch_lengths)
    frozen_count = min(settings.frozen_layers, _LAYER_COUNT)
    # FGM adds one pass to a step. Each further step of PGD adds two thirds of one.
    extra_passes = {"none": 0, "fgm": 1, "pgd": 1 + (settings.adversary_steps - 1) * 2 / 3}
    passes = 1 + (1 - settings.adversary_from) * extra_passes[settings.adversary]
    is_cached = device.is_cpu and not settings.replace_mentions
    layer_passes = frozen_count / (settings.epochs if is_cached else 1) + 3 * passes * (
        _LAYER_COUNT - frozen_count
    )
    positions = steps * settings.batch_characters * layer_passes + tagged_characters * _LAYER_COUNT
    rate = _EFFICIENCY[device.is_cpu] * measure_matmul_flops(device, settings)
    return settings.folds * positions * _FLOPS_PER_LAYER_POSITION / rate


def measure_matmul_flops(device: Device, settings: Settings) -> float:
    """Return the operations per second of a feed-forward layer's product under `settings`."""
    import torch

    dtype = torch.bfloat16 if device.uses_bf16(settings.precision) else torch.float32
    inputs = torch.ones(settings.batch_characters, 768, dtype=dtype, device=str(device))
    weights = torch.ones(768, 3072, dtype=dtype, device=str(device))
    for seconds in (0, _PROBE_SECONDS):  # The first round warms up.
        start_time, count = time.perf_counter(), 0
        while not count or time.perf_counter() - start_time < seconds:
            torch.mm(inputs, weights)
            count += 1
        device.synchronize()
    return 2 * count * inputs.numel() * 3072 / (time.perf_counter() - start_time)
