"""`hmmx.torch` against automatic differentiation of a plain loop, and PyTorch's own checks."""

import loss_cases as cases
import numpy as np
import pytest
from loss_cases import LENGTHS, K, N, T, assert_all_close, draw

import hmmx
from hmmx import HMMError, functional

torch = pytest.importorskip("torch")


def leaves(arrays, dtype=torch.float64):
    return [torch.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]


def ours(start, transitions, scores, end, lengths=LENGTHS):
    return hmmx.torch.log_likelihood(start, transitions, scores, log_end=end, lengths=lengths)


def operator(*weights):
    return torch.ops.hmmx.log_likelihood(*weights, torch.tensor(LENGTHS), True)[0]


def plain(*weights, lengths=LENGTHS):
    return cases.plain_loop(torch, torch.logsumexp, *weights, torch.as_tensor(lengths))


def differentiated(function, tensors, cotangent=1.0):
    values = function(*tensors)
    weights = values.new_tensor(cotangent).expand_as(values)
    return values.detach(), *torch.autograd.grad(values, tensors, weights)


@pytest.mark.parametrize("function", [ours, operator])
@pytest.mark.parametrize("loss", cases.COTANGENTS)
@pytest.mark.parametrize("outer", [(), (N,)], ids=str)
@pytest.mark.parametrize("axes", cases.MATRIX_AXES, ids=str)
def test_values_and_gradients_equal_the_loops_whatever_padding_holds(axes, outer, loss, function):
    arrays, cotangent = draw(axes, outer), cases.COTANGENTS[loss]
    found = differentiated(function, leaves(cases.with_rubbish_in_padding(arrays)), cotangent)
    assert_all_close(found, differentiated(plain, leaves(arrays), cotangent))
    assert not found[3][1, 1:].any()


@pytest.mark.parametrize("axes", [(), (T - 1,)], ids=str)
def test_one_sequence_without_an_end_gives_one_number(axes):
    def batch_of_one(start, transitions, scores):
        return plain(start, transitions, scores[None], 0, lengths=[T])[0]

    tensors = leaves(draw(axes, batch=())[:3])
    found = differentiated(hmmx.torch.log_likelihood, tensors, -3.0)
    assert_all_close(found, differentiated(batch_of_one, tensors, -3.0))


@pytest.mark.parametrize("function", [ours, operator])
@pytest.mark.parametrize("axes", [(), (N, T - 1)], ids=str)
def test_gradcheck(axes, function):
    assert torch.autograd.gradcheck(function, leaves(draw(axes)))


@pytest.mark.parametrize("batch", [(), (N,)], ids=str)
def test_opcheck(batch):
    *required, end = leaves(draw(batch=batch), torch.float32 if batch else torch.float64)
    optional = (end, torch.tensor(LENGTHS)) if batch else (None, None)
    torch.library.opcheck(torch.ops.hmmx.log_likelihood, (*required, *optional, True))

    arguments = [tensor if tensor is None else tensor.detach() for tensor in (*required, *optional)]
    values, *kept = torch.ops.hmmx.log_likelihood(*arguments, True)
    torch.library.opcheck(torch.ops.hmmx.log_likelihood, (*arguments, False))
    torch.library.opcheck(torch.ops.hmmx.gradient, (*arguments, values, torch.ones(batch), *kept))
    torch.library.opcheck(torch.ops.hmmx.posteriors, arguments)
    torch.library.opcheck(torch.ops.hmmx.viterbi, arguments)


def test_it_compiles_as_one_graph_for_batches_of_any_size():
    log_likelihood, viterbi = hmmx.torch.log_likelihood, hmmx.torch.viterbi

    @torch.compile(fullgraph=True, dynamic=True)
    def compiled(start, transitions, scores, end, lengths):
        weights, options = (start, transitions, scores), {"log_end": end, "lengths": lengths}
        return log_likelihood(*weights, **options), viterbi(*weights, **options).path

    for n_sequences, loss in [(N, "mean"), (N, "uneven"), (2, "mean")]:
        tensors, lengths = leaves(draw(batch=(n_sequences,))), torch.tensor(LENGTHS[:n_sequences])
        cotangent = torch.tensor(cases.COTANGENTS[loss][:n_sequences])
        values, path = compiled(*tensors, lengths)
        expected = plain(*tensors, lengths=lengths)
        assert_all_close([values.detach()], [expected.detach()])
        assert_all_close(*(torch.autograd.grad(v, tensors, cotangent) for v in (values, expected)))
        assert (path >= 0).sum(1).tolist() == lengths.tolist()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode):
    tensors = leaves(draw())
    with mode():
        assert_all_close([ours(*tensors)], [plain(*tensors)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_results_have_the_arguments_dtype(dtype):
    tensors = leaves(draw(), dtype)
    found = differentiated(ours, tensors)
    expected = differentiated(plain, [tensor.double() for tensor in tensors])
    assert {each.dtype for each in found} == {dtype}
    assert_all_close([each.double() for each in found], expected, torch.finfo(dtype).eps)
    assert hmmx.torch.posteriors(*tensors[:3]).dtype == dtype
    assert hmmx.torch.viterbi(*tensors[:3]).log_joint.dtype == dtype


def test_tensors_promote_each_other_and_plain_numbers_follow_them():
    start, transitions, scores, _ = draw()
    narrow = torch.tensor(scores, dtype=torch.float32)
    assert hmmx.torch.log_likelihood(start.tolist(), transitions, narrow).dtype == torch.float32
    assert (
        hmmx.torch.log_likelihood(torch.tensor(start), transitions, narrow).dtype == torch.float64
    )
    found = hmmx.torch.log_likelihood(torch.tensor(start), transitions, scores.tolist())
    assert_all_close([found], [functional.log_likelihood(start, transitions, scores)])


def test_results_are_on_the_device_of_the_scores():
    tensors = [tensor.to("meta") for tensor in leaves(draw())]
    assert all(each.is_meta for each in differentiated(ours, tensors))


def test_views_and_expanded_tensors():
    start, transitions, scores, end = draw()
    tensors = leaves([start, transitions.T, scores.swapaxes(0, 1), end])

    def through_views(function):
        return lambda a, b, c, d: function(a, b.T.expand(N, T - 1, K, K), c.transpose(0, 1), d)

    assert_all_close(*(differentiated(through_views(f), tensors) for f in (ours, plain)))


@pytest.mark.parametrize("function", [ours, operator])
@pytest.mark.parametrize("loss", [torch.sum, lambda values: values.square().sum()])
def test_impossible_and_invalid_sequences_leave_the_others_alone(loss, function):
    clean, spoilt = leaves(draw()), leaves(cases.with_two_lost_sequences(draw()))
    values = function(*spoilt)
    assert values[0] == -np.inf
    assert values[2].isnan()
    expected = torch.autograd.grad(loss(plain(*clean)[1::2]), clean)
    assert_all_close(torch.autograd.grad(loss(values), spoilt), expected)


@pytest.mark.parametrize("function", [ours, operator])
def test_a_loss_may_be_changed_in_place_and_differentiated_many_times(function):
    tensors = leaves(draw())
    loss = function(*tensors).div_(N).sum()
    for _ in range(3):
        loss.backward(retain_graph=True)
    expected = differentiated(plain, tensors, 3 / N)[1:]
    assert_all_close([tensor.grad for tensor in tensors], expected)


@pytest.mark.parametrize("function", [ours, operator])
def test_a_second_derivative_is_an_error(function):
    start, transitions, scores, end = leaves(draw())

    def loss(scores):
        return function(start, transitions, scores, end).sum() + scores.square().sum()

    with pytest.raises(HMMError, match="no second derivative"):
        torch.autograd.functional.hessian(loss, scores)


def test_other_derivatives_that_do_not_exist_are_errors():
    start, transitions, scores, end = leaves(draw())
    with pytest.raises(HMMError, match="forward-mode"):
        torch.func.jvp(lambda x: ours(start, transitions, x, end), (scores,), (scores,))
    with pytest.raises(HMMError, match="posteriors cannot be differentiated"):
        (hmmx.torch.posteriors(start, transitions, scores) * scores).sum().backward()
    with pytest.raises(HMMError, match="viterbi cannot be differentiated"):
        hmmx.torch.viterbi(start, transitions, scores).log_joint.sum().backward()


def test_decoding():
    arrays = draw()
    *tensors, end = leaves(cases.with_rubbish_in_padding(arrays))
    with torch.no_grad():
        found = hmmx.torch.posteriors(*tensors, log_end=end, lengths=LENGTHS)
        best = hmmx.torch.viterbi(*tensors, log_end=end, lengths=LENGTHS)
    assert_all_close([found], [differentiated(plain, leaves(arrays))[3]])

    def best_of_loop(*weights):
        return cases.plain_loop(torch, torch.amax, *weights, torch.tensor(LENGTHS))

    log_joint, _, _, on_path, _ = differentiated(best_of_loop, leaves(arrays))
    assert_all_close(best, [torch.where(on_path.any(-1), on_path.argmax(-1), -1), log_joint])


def test_bad_arguments_are_named():
    start, transitions, scores, end = leaves(draw())
    with pytest.raises(HMMError, match=r"log_transitions has the shape \(2, 3\)"):
        ours(start, transitions[:2], scores, end)
    with pytest.raises(HMMError, match=r"lengths\[1\] is 7"):
        ours(start, transitions, scores, end, [1, 7, 1, 1])
