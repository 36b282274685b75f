"""Our recurrence and its gradient, against torch's own bidirectional LSTM."""

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from spacy_partial_ner.ml.lstm import BiLSTM


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("seed, scale", [(0, 1), (1, 1), (2, 10), (3, 1000)])
def test_states_and_gradients_equal_torchs(seed, scale, as_on_a_gpu, monkeypatch):
    if as_on_a_gpu:
        monkeypatch.setattr(BiLSTM, "_with_kernels", BiLSTM._with_torch)
    torch.manual_seed(seed)
    ours, peer = BiLSTM(input_width=7, hidden_width=19), torch.nn.LSTM(7, 19, bidirectional=True)
    torch.nn.utils.vector_to_parameters(
        torch.nn.utils.parameters_to_vector(ours.parameters()), peer.parameters()
    )
    lengths = torch.tensor([0, 1, *torch.randint(30, (6,))])
    table = (scale * torch.randn(11, 7)).requires_grad_()
    items = torch.randint(11, (int(lengths.sum()),))
    sequences = [each for each in table[items].split(lengths.tolist()) if len(each)]
    expected = torch.cat(unpack_sequence(peer(pack_sequence(sequences, enforce_sorted=False))[0]))
    found = ours(table.split([3, 4], dim=1), lengths.numpy(), items.numpy())
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    d_states = torch.randn_like(found)
    pairs = [pair for pair in zip(ours.parameters(), peer.parameters()) if pair[0].requires_grad]
    own = torch.autograd.grad(found, [table, *(pair[0] for pair in pairs)], d_states)
    other = torch.autograd.grad(expected, [table, *(pair[1] for pair in pairs)], d_states)
    torch.testing.assert_close(own, other, atol=1e-4 * scale, rtol=1e-3)
