import itertools
import math

import pytest
import torch
from model_helpers import create_batch

from ehrtool.models import Settings
from ehrtool.models.data.characters import load_radical_table
from ehrtool.models.decoders.crf import compute_crf_loss
from ehrtool.models.decoders.dual_branch import DualBranchDecoder, compute_angular_logits
from ehrtool.models.layers.attention import Attention, encode_positions
from ehrtool.models.layers.dropout import Dropout
from ehrtool.models.runtime.quantization import Int8Linear
from ehrtool.models.training.adversarial import compute_perturbation


def create_dictionary_batch(matches):
    return create_batch([len(matches)], dictionary=[matches])


def encode_offset(offset, width):
    rates = [10_000 ** (-2 * i / width) for i in range(width // 2)]
    return torch.tensor([wave(c * offset) for c in rates for wave in (math.sin, math.cos)])


def test_attention_equals_a_naive_loop_over_the_equations():
    torch.manual_seed(0)
    attention = Attention(Settings(width=8, attention_heads=2))
    torch.nn.init.normal_(attention.u), torch.nn.init.normal_(attention.v)
    x, entities, matches = torch.randn(1, 5, 8), torch.randn(1, 5, 32), [0, 1, 3, 0, 4]
    mixed, weights = attention(x, entities, create_dictionary_batch(matches))

    w_q, w_k, w_v = attention.qkv_projection.weight.chunk(3)
    e_k, e_v = attention.entity_projection.weight.chunk(2)

    def project_with_entity(weight, entity, j):
        return (weight @ x[0, j] + entity @ entities[0, j]) / 2 if matches[j] else weight @ x[0, j]

    for head, t in itertools.product(range(2), range(5)):
        part = slice(4 * head, 4 * head + 4)
        q, u, v = (w_q @ x[0, t])[part], attention.u[head, 0], attention.v[head, 0]
        scores = []
        for j in range(5):
            k, r = project_with_entity(w_k, e_k, j)[part], encode_offset(t - j, 4)
            scores.append(q @ k + q @ r + u @ k + v @ r)
        expected = torch.stack(scores).softmax(0)
        torch.testing.assert_close(weights[0, head, t], expected)
        values = sum(expected[j] * project_with_entity(w_v, e_v, j)[part] for j in range(5))
        torch.testing.assert_close(mixed[0, t, part], values)


@pytest.mark.parametrize("is_relative", [True, False])
def test_only_relative_attention_depends_on_direction(is_relative):
    torch.manual_seed(0)
    attention = Attention(Settings(width=8, attention_heads=1, relative_attention=is_relative))
    _, weights = attention(torch.randn(8).expand(1, 5, 8), None, create_dictionary_batch([0] * 5))
    assert (abs(weights[0, 0, 2, 1] - weights[0, 0, 2, 3]) > 1e-3) == is_relative


def test_reversing_an_offset_flips_its_sines_alone():
    ahead, back = encode_positions(torch.tensor([3, -3]), 8)
    torch.testing.assert_close(back, ahead * torch.tensor([-1, 1] * 4))


@pytest.mark.parametrize(
    ("margin", "degrees"), list(itertools.product([1, 2, 4], [10, 60, 100, 170]))
)
def test_a_softmax_equals_its_formula(margin, degrees):
    angle = math.radians(degrees)
    feature = 3 * torch.tensor([[math.cos(angle), math.sin(angle)]])
    logits = compute_angular_logits(
        feature, torch.tensor([[2.0, 0], [0, 5]]), torch.tensor([0]), margin
    )
    k = degrees * margin // 180
    phi = (-1) ** k * math.cos(margin * angle) - 2 * k
    assert logits[0].tolist() == pytest.approx([3 * phi, 3 * math.sin(angle)], abs=1e-4)


@pytest.mark.parametrize(
    ("adversary", "steps", "length"), [("fgm", 1, 1), ("pgd", 2, 0.6), ("pgd", 9, 1)]
)
def test_perturbation_is_within_its_radius_and_raises_the_loss(adversary, steps, length):
    torch.manual_seed(0)
    x = torch.randn(3, 4, 5)

    def compute_loss(y):
        return (y**2).sum()

    change = compute_perturbation(
        compute_loss, x, 2 * x, Settings(adversary=adversary, adversary_steps=steps)
    )
    assert change.flatten(1).norm(dim=1).tolist() == pytest.approx([length] * 3, abs=1e-5)
    assert compute_loss(x + change) > compute_loss(x)


def test_dropout_keeps_the_mean_and_varies_its_mask():
    dropout, x = Dropout(0.25), torch.ones(100, 1000)
    first, second = dropout(x), dropout(x)
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert first.mean().item() == pytest.approx(1, abs=0.02)
    assert not first.equal(second)
    assert dropout.eval()(x).equal(x)


def test_radicals_are_kangxi_numbers():
    assert [load_radical_table()[ord(c)] for c in "癌肝药a"] == [104, 130, 140, 0]


def test_int8_products_are_within_a_few_percent():
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(64, 48), torch.randn(2, 9, 64) * torch.logspace(-3, 3, 9)[:, None]
    x[0, 0] = 0
    expected = linear(x)
    assert ((Int8Linear(linear)(x) - expected).norm(dim=-1) < 0.02 * expected.norm(dim=-1)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_int8_inputs_of_one_sign_use_all_256_levels(sign):
    linear, x = torch.nn.Linear(256, 256, bias=False), sign * torch.arange(256.0)[None] / 100
    torch.nn.init.eye_(linear.weight)
    torch.testing.assert_close(Int8Linear(linear)(x), x)


def test_initial_attention_is_local_and_outputs_zero():
    torch.manual_seed(0)
    attention = Attention(Settings())
    attention.initialize_local()
    mixed, weights = attention(
        torch.randn(1, 21, 128), torch.randn(1, 21, 32), create_dictionary_batch([1] * 21)
    )
    assert (10 - weights[0, :, 10].argmax(-1)).tolist() == [-1, 1, -3, 3]
    assert not mixed.any()


def test_the_joint_loss_is_that_of_the_path_that_decoding_scores():
    batch = create_batch([3], radical=[[1, 2, 3]], tag=[[5, 7, 0]])
    states, decoder = torch.randn(1, 3, 8), DualBranchDecoder(8, 2, Settings(angular_margin=2))
    separate_loss = decoder.compute_loss(states, batch)
    scores = decoder(states, batch).tag_scores
    joint_loss = compute_crf_loss(scores, decoder.transitions, batch.columns["tag"], batch)
    decoder.joint_weight = 0.75
    expected = 0.25 * separate_loss + 0.75 * joint_loss
    torch.testing.assert_close(decoder.compute_loss(states, batch), expected)
