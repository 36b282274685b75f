"""The networks, in plain torch. Sequences are flat, [tokens, width], with their lengths beside."""

import os
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .crf import positions

CHARACTER_ROWS = 512


class Words(NamedTuple):
    """A batch of sentences, with what is known of each distinct word held once."""

    lengths: Tensor  # [sentences]
    tokens: Tensor  # [tokens]: which distinct word each is
    characters: Tensor  # [words, longest]: rows of the character table, 0 after the word's end
    hashes: Tensor  # [words, 2]
    vectors: Tensor  # [words, vector width]


class BiLSTM(nn.Module):
    """Two padded LSTMs. Packing is several times slower on a CPU, and a padded
    `bidirectional=True` lets the padding into the backward direction."""

    def __init__(self, *, input_width: int, hidden_width: int):
        super().__init__()
        # oneDNN keeps a kernel for each of the last 1,024 batch shapes, and those of an LSTM add
        # up to more than a gigabyte. Ours seldom repeat.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
        self.directions = nn.ModuleList(nn.LSTM(input_width, hidden_width) for _ in range(2))
        for name, parameter in self.named_parameters():
            if "bias_ih" in name:
                nn.init.ones_(parameter[hidden_width : 2 * hidden_width])  # the forget gate

    def forward(
        self, inputs: Tensor, lengths: Tensor, read_at: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """Both directions' states side by side, at every step or at each one's `read_at`."""
        rows, offsets = positions(lengths)
        steps, outputs = int(lengths.max()), []
        for index, order in enumerate([offsets, lengths[rows] - 1 - offsets]):
            slots = order * len(lengths) + rows
            sources = slots.new_zeros(steps * len(lengths))
            sources[slots] = torch.arange(len(slots), device=slots.device)
            padded = inputs.index_select(0, sources).view(steps, len(lengths), -1)
            states = self.directions[index](padded)[0].flatten(0, 1)
            outputs.append(states.index_select(0, slots[read_at[index]] if read_at else slots))
        return torch.cat(outputs, dim=1)


class WordEmbedding(nn.Module):
    """Learned, hashed embeddings beside the frozen vectors: [words, width]."""

    def __init__(self, *, rows: int, width: int):
        super().__init__()
        self.table = nn.Embedding(rows, width)
        nn.init.normal_(self.table.weight, std=0.02)
        # Dropping whole words leaves the network able to read those it never saw.
        self.dropout = nn.Dropout1d()

    def forward(self, words: Words) -> Tensor:
        learned = self.table(words.hashes % self.table.num_embeddings).sum(1)
        return torch.cat([self.dropout(learned), words.vectors], dim=1)


class Dropout(nn.Dropout):
    """torch's own draws its mask several times more slowly on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        return input * torch.rand_like(input).ge_(self.p).div_(max(1 - self.p, 1e-6))


class CharBiLSTMEncoder(nn.Module):
    """Huang et al. 2019, section 3.1: x_i = [e_i; h_i^c] under a word BiLSTM.

    The character BiLSTM runs over the whole sentence. h_i^c is its forward state at the space
    after word i and its backward state at the space before it.
    """

    def __init__(
        self,
        *,
        width: int,
        char_embed_width: int,
        char_hidden_width: int,
        word_rows: int,
        word_width: int,
        vector_width: int,
    ):
        super().__init__()
        self.char_table = nn.Embedding(CHARACTER_ROWS, char_embed_width)
        self.char_lstm = BiLSTM(input_width=char_embed_width, hidden_width=char_hidden_width)
        self.embedding = WordEmbedding(rows=word_rows, width=word_width)
        features = word_width + vector_width + 2 * char_hidden_width
        self.word_lstm = BiLSTM(input_width=features, hidden_width=width // 2)
        self.dropout = Dropout()

    def forward(self, *parts: Tensor) -> Tensor:
        words = Words(*parts)
        embedded = self.embedding(words).index_select(0, words.tokens)
        inputs = torch.cat([embedded, self._read_characters(words)], dim=1)
        return self.dropout(self.word_lstm(self.dropout(inputs), words.lengths))

    def _read_characters(self, words: Words) -> Tensor:
        characters = words.characters[words.tokens]
        sizes = (characters > 0).sum(1)
        sentence, _ = positions(words.lengths)
        # Each sentence is laid out as " word word word ".
        after = (sizes + 1).cumsum(0) + sentence
        before = after - sizes - 1
        lengths = torch.ones_like(words.lengths).index_add_(0, sentence, sizes + 1)
        text = sizes.new_full((int(lengths.sum()),), ord(" "))
        token, offset = positions(sizes)
        text[before[token] + 1 + offset] = characters[token, offset]
        return self.char_lstm(self.char_table(text), lengths, (after, before))


class CharCNNEncoder(nn.Module):
    """The student of Tang et al. 2017: a character CNN and word embeddings under a BiLSTM.

    A word's features do not depend on its context, so each distinct word is computed once.
    A `projection_width` narrows them before the BiLSTM, which is where the time goes.
    """

    def __init__(
        self,
        *,
        width: int,
        char_embed_width: int,
        char_filters: int,
        char_window: int,
        word_rows: int,
        word_width: int,
        vector_width: int,
        projection_width: int | None,
    ):
        super().__init__()
        self.char_table = nn.Embedding(CHARACTER_ROWS, char_embed_width, padding_idx=0)
        bound = (3 / char_embed_width) ** 0.5
        nn.init.uniform_(self.char_table.weight[1:], -bound, bound)
        self.char_window = char_window
        self.filters = nn.Linear(char_window * char_embed_width, char_filters)
        self.embedding = WordEmbedding(rows=word_rows, width=word_width)
        features = word_width + vector_width + char_filters
        self.projection = nn.Linear(features, projection_width) if projection_width else None
        self.word_lstm = BiLSTM(input_width=projection_width or features, hidden_width=width // 2)
        self.dropout = Dropout()

    def forward(self, *parts: Tensor) -> Tensor:
        words = Words(*parts)
        features = torch.cat([self.embedding(words), self._convolve(words.characters)], dim=1)
        if self.projection:
            features = self.projection(self.dropout(features))
            inputs = features.index_select(0, words.tokens)
        else:
            inputs = self.dropout(features.index_select(0, words.tokens))
        return self.dropout(self.word_lstm(inputs, words.lengths))

    def _convolve(self, characters: Tensor) -> Tensor:
        """Max-pooled filters [words, filters], computed on real characters and not on padding."""
        padding = (self.char_window // 2, (self.char_window - 1) // 2)
        windows = nn.functional.pad(characters, padding).unfold(1, self.char_window, 1)
        word, offset = torch.where(characters > 0)
        responses = self.filters(self.char_table(windows[word, offset]).flatten(1))
        pooled = responses.new_zeros(len(characters), responses.shape[1])
        return pooled.scatter_reduce(0, word[:, None].expand_as(responses), responses, "amax")


class CRFHead(nn.Module):
    """The emission scores [tokens, tags] and transition scores [from, to] of equation 4."""

    def __init__(self, *, width: int, n_tags: int):
        super().__init__()
        self.output = nn.Linear(width, n_tags)
        self.transitions = nn.Parameter(torch.zeros(n_tags, n_tags))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        # The clone keeps callers from holding the weights themselves.
        return self.output(inputs), self.transitions.clone()

    @torch.no_grad()
    def inherit(self, old: "CRFHead", places: Tensor) -> None:
        """Take over what `old` learned; its tag i is this head's tag `places[i]`.

        New tags start far below the mean of the old ones, so predictions stay as they were.
        """
        self.output.weight[:] = old.output.weight.mean(0)
        self.output.bias[:] = old.output.bias.mean() - 6
        self.output.weight[places] = old.output.weight
        self.output.bias[places] = old.output.bias
        self.transitions[places[:, None], places] = old.transitions
