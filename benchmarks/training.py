"""Training speed and accuracy on one device. It needs no network, given --encoder.

    python benchmarks/training.py DATA [PART...] [--encoder DIRECTORY] [--device DEVICE]

Parts, all by default:
  speed    characters per second beside the Hugging Face Trainer
  compare  `train-compare ccks2019 ccks2019+` with bpbic and tener: its time and verdicts
  presets  CCKS2019 test F1 of each --preset, for each seed
  nested   CMeEE dev F1 of bert-span and fast-span, against the nested gold
  recipe   CCKS2019 test F1 of the most accurate recipe, for each seed and their ensemble

Corpora and models are kept in the workspace, so give each measurement an empty EHRTOOL_HOME.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean

from ehrtool import Workspace, combine_models, load_model, open_corpus, score
from ehrtool.corpora import Store
from ehrtool.models import Device, TrainingRun, load_settings
from ehrtool.models.data.sampler import BatchSampler
from ehrtool.models.runtime.device import count_runs_per_gpu
from ehrtool.models.settings import load_presets
from ehrtool.models.training.run import execute_run

RECIPE_SETTINGS = Path(__file__).parents[1] / "models" / "accurate.toml"
PRETRAINING_SOURCES = ["unlabelled", "ccks2020", "cmeee/CMeEE_train.json", "tcm/round1_train.zip"]


def run_command(*arguments):
    command = [sys.executable, "-m", "ehrtool", *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def write_settings(preset, options):
    """Return a settings file for `preset` that uses the encoder in `options`."""
    path = Workspace().models / f"{preset}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    encoder = options.encoder if load_settings(preset).encoder else ""
    path.write_text(f"preset = '{preset}'\nencoder = '{encoder}'\n", "utf-8")
    return path


def compare_models(corpora, presets, options):
    """Run `train-compare`, and print each model's scores and the time that it took."""
    models = [part for preset in presets for part in ("--model", write_settings(preset, options))]
    start_time = time.perf_counter()
    result = run_command(
        "train-compare", *corpora, *models, "--seeds", options.seeds, "--device", options.device
    )
    for entry in result["scores"]:
        runs = entry["runs"]
        print(
            f"{entry['model']} on {entry['corpus']}: F1 {entry['f1']:.2f}",
            f"({', '.join(f'{run["f1"]:.2f}' for run in runs)}),",
            f"dev {fmean(run['dev_f1'] for run in runs):.2f}",
        )
    print(f"train-compare took {time.perf_counter() - start_time:.0f} s")
    return result


def measure_speed(options):
    """Time 3 epochs without adversarial steps. Loading is left out, and graph capture is not."""
    from hf_trainer import train_peer

    corpus, device = open_corpus("ccks2019"), Device.resolve(options.device)
    records, test = (
        corpus.split("train")[: options.records],
        corpus.split("test")[: options.records],
    )
    gold = [record.spans for record in test]

    def load_preset(preset):
        settings = load_settings(write_settings(preset, options), device.type)
        return replace(settings, epochs=3, min_steps=0, adversary="none")

    def train_preset(settings, records):
        with tempfile.TemporaryDirectory() as directory:
            return execute_run(TrainingRun(records, (), settings), Path(directory), device)

    # Each side first trains on a few records, which loads the device's kernels.
    peer_settings, peer_rates = load_preset("bert-crf"), []
    warm_up_records = records[: len(records) // 20 + 1]
    train_peer(peer_settings, warm_up_records, test[:1], device, 20)
    for rows_per_step in options.peer_rows:
        seconds, predicted = train_peer(peer_settings, records, test, device, rows_per_step)
        peer_rates.append(3 * sum(len(record.text) for record in records) / seconds)
        print(
            f"Trainer, {rows_per_step} windows per step: {peer_rates[-1]:,.0f} characters/s,",
            f"{seconds:.1f} s, F1 {score(gold, predicted).f1:.2f}",
        )
    for settings in map(load_preset, ("bert-span", "bpbic", "tener")):
        train_preset(settings, warm_up_records)
        model = train_preset(settings, records)
        member, step_count = model.members[0], model.card.history[-1].step
        sampler = BatchSampler(records, member.schema, member.featurizer, settings)
        batches = islice(sampler.iterate_batches(device), step_count)
        rate = sum(int(b.lengths[b.weights > 0].sum()) for b, _ in batches) / model.card.seconds
        print(
            f"{settings.name}: {rate:,.0f} characters/s",
            f"({' and '.join(f'{rate / peer_rate:.1f}' for peer_rate in peer_rates)} times),",
            f"{model.card.seconds:.1f} s, F1 {score(gold, model.tag(test)).f1:.2f}",
        )


def measure_comparison(options):
    run_command(
        "corpus", "build", "ccks2019+", "--base", "ccks2019", "--add", options.data / "ccks2020"
    )
    for result in compare_models(["ccks2019", "ccks2019+"], ["bpbic", "tener"], options)["results"]:
        print(f"{result['model']}: {result['summary']}")


def measure_presets(options):
    compare_models(["ccks2019"], options.preset, options)


def measure_nested(options):
    if "cmeee" not in Store():
        for name, split in ("CMeEE_dev.json", "test"), ("CMeEE_train.json", "train"):
            run_command("corpus", "add", "cmeee", options.data / "cmeee" / name, "--split", split)
    compare_models(["cmeee"], ["bert-span", "fast-span"], options)


def measure_recipe(options):
    sources = [options.data / source for source in PRETRAINING_SOURCES]
    device_option = "--device", options.device
    encoder = run_command(
        *("pretrain", *sources, "--corpus", "ccks2019", "--name", "clinical", "--keep-text"),
        *("--encoder", options.encoder, *device_option),
    )
    print({key: encoder[key] for key in ("records", "characters", "leaks", "losses", "seconds")})

    def train_seed(seed):
        name = f"recipe-{seed}"
        trained = run_command(
            *("train", "ccks2019", "--model", RECIPE_SETTINGS, "--encoder", "clinical"),
            *("--name", name, "--seed", seed, *device_option),
        )
        f1 = run_command("evaluate", name, "ccks2019", *device_option)["f1"]
        print(f"recipe, seed {seed}: F1 {f1:.2f}, dev {trained['dev_f1']}")
        return f1

    device = Device.resolve(options.device)
    worker_count = (
        1 if device.is_cpu else count_runs_per_gpu(load_settings(RECIPE_SETTINGS, "cuda"), device)
    )
    with ThreadPoolExecutor(worker_count) as pool:
        print(f"recipe: mean F1 {fmean(pool.map(train_seed, range(options.seeds))):.2f}")
    if options.seeds > 1:
        measure_ensemble([f"recipe-{seed}" for seed in range(options.seeds)], options)


def measure_ensemble(names, options):
    test = open_corpus("ccks2019").split("test")
    ensemble = combine_models([load_model(name, device=options.device) for name in names], "all")
    f1 = score([record.spans for record in test], ensemble.tag(test)).f1
    print(f"ensemble: F1 {f1:.2f}, dev {ensemble.card.dev_f1:.2f}")


PARTS = {
    "speed": measure_speed,
    "compare": measure_comparison,
    "presets": measure_presets,
    "nested": measure_nested,
    "recipe": measure_recipe,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--encoder", default=load_settings("bert-crf").encoder)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--preset", nargs="+", default=list(load_presets()))
    parser.add_argument("--records", type=int, default=900, help="for speed")
    parser.add_argument("--peer-rows", type=int, nargs="+", default=[20, 40], help="for speed")
    arguments = parser.parse_args()
    if "ccks2019" not in Store():
        run_command("corpus", "add", "ccks2019", arguments.data / "ccks2019")
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
