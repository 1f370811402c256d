"""The dynamics as machine code.

Users advance in blocks, one turn at a time, so that Philox vectorises across them and no user
waits on their own previous lookup. Everything compiled lives in this one file, because Numba's
cache notices changes only to the file that defines a function.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from simulator.draws import KEY_STEPS, MULTIPLIERS, WORD, Purpose
from simulator.logs.rows import HIT_LIMIT

Array = NDArray[Any]

# Inside compiled code these are casts, which follow Numba's rules of promotion and not NumPy's.
int64: Any = np.int64
uint32: Any = np.uint32
uint64: Any = np.uint64

_ENROL, _EPISODE, _TURN, _MEMORY, _NOISE = (
    int64(Purpose[name]) for name in ("ENROL", "EPISODE", "TURN", "MEMORY", "NOISE")
)
# Numba compiles a function again for each Python literal that it is called with.
_ZERO = int64(0)
_BLOCK = 256
_MIXED = 1 << 15

# A turn is packed into one integer: where each field starts, and the masks that free it.
_RESPONSE, _TURN_AT, _EPISODE_AT, _ENDING, _STATE, _MEMORY_AT = 10, 17, 31, 45, 47, 54
_PROMPT_MASK, _SMALL_MASK, _STEP_MASK = (1 << 10) - 1, (1 << 7) - 1, (1 << 14) - 1


def _compiled(function: Callable[..., Any]) -> Any:
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the home folder can be written to
        if private := _private_folder():
            numba.config.CACHE_DIR = str(private)
        return numba.njit(cache=private is not None, **options)(function)


def _private_folder() -> Path | None:
    """A cache among the temporary files, if nobody else could have put code there."""
    if not hasattr(os, "getuid"):
        return None
    try:
        folder = Path(tempfile.gettempdir()) / f"simulator-cache-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None


# For helpers that allocate nothing: reference counting would cost more than their work.
_inlined: Any = numba.njit(forceinline=True, _nrt=False, error_model="numpy")
_loop: Any = numba.njit(_nrt=False, error_model="numpy")


class Wheel(NamedTuple):
    """Many distributions, each inverted with the help of an index on a word's top bits."""

    last: Array  # row, outcome: the highest word that gives this outcome or an earlier one
    guide: Array  # row, top bits: the first possible outcome, plus _MIXED if it is not the only one
    shift: int


class Dynamics(NamedTuple):
    """A voice is (model, segment, memory) and a mind (segment, state), each as one number."""

    episodes: int
    turns: int
    prompts: int
    responses: int
    states: int
    memories: int
    quality: Wheel  # by voice, prompt
    remember: Wheel  # by voice, prompt, response
    drift: Wheel  # by mind
    opening: Wheel  # by mind
    become: Wheel  # by mind, prompt, response
    moves: Wheel  # the distinct reactions and habits
    reaction: Array  # by mind, prompt, response: a row of `moves`, or -1
    habit: Array  # by mind, prompt: a row of `moves`


class Crowd(NamedTuple):
    first: int
    model: Array
    segment: Array
    voice: Array  # with fresh memory
    state: Array
    sensitivity: Array


@_compiled
def build_wheel(chances: Array, bits: int) -> Wheel:
    rows, outcomes = chances.shape
    last = np.full((rows, outcomes), WORD - 1, uint32)
    guide = np.zeros((rows, 1 << bits), np.uint16)
    shift = 32 - bits
    for row in range(rows):
        final = outcomes - 1
        while final > 0 and chances[row, final] == 0:
            final -= 1
        total, outcome = 0.0, 0
        for index in range(final):
            total += chances[row, index]
            below = min(int64(np.ceil(total * WORD - 0.5)), WORD)
            last[row, index] = max(below - 1, 0)
            outcome += below == 0
        for bucket in range(1 << bits):
            while int64(last[row, outcome]) < bucket << shift:
                outcome += 1
            mixed = int64(last[row, outcome]) < ((bucket + 1) << shift) - 1
            guide[row, bucket] = outcome + mixed * _MIXED
    return Wheel(last, guide, shift)


@_loop
def _spin(wheel: Wheel, rows: Array, words: Array, count: int, outcomes: Array) -> None:
    last, guide, shift = wheel.last, wheel.guide, uint64(wheel.shift)
    for i in range(count):
        outcome = uint64(guide[rows[i], uint64(words[i]) >> shift])
        if outcome >= uint64(_MIXED):
            outcome -= uint64(_MIXED)
            while words[i] > last[rows[i], outcome]:
                outcome += uint64(1)
        outcomes[i] = outcome


@_inlined
def _round(state: Any) -> Any:
    # Words ride in the low halves of 64-bit lanes, which saves repacking vectors every round.
    a, b, c, d, low, high = state
    one = (a & uint64(WORD - 1)) * uint64(MULTIPLIERS[0])
    two = (c & uint64(WORD - 1)) * uint64(MULTIPLIERS[1])
    a, c = (two >> uint64(32)) ^ b ^ low, (one >> uint64(32)) ^ d ^ high
    return a, two, c, one, low + uint64(KEY_STEPS[0]), high + uint64(KEY_STEPS[1])


@_inlined
def _five_rounds(state: Any) -> Any:
    # Written out, because a loop here would keep the loop over users from vectorising.
    return _round(_round(_round(_round(_round(state)))))


@_loop
def _philox(
    key: Array, purpose: int, step: int, first: int, users: Array, count: int, words: Array
) -> None:
    """`key` holds the seed's two words, the population's tag and the replicate."""
    low, high = uint64(key[0]), uint64(key[1])
    tag, replicate = uint64(key[2] | purpose), uint64(key[3])
    w0, w1, w2, w3 = words[0], words[1], words[2], words[3]
    for i in range(count):
        counter = uint64(first + users[i]), uint64(step), tag, replicate, low, high
        w0[i], w1[i], w2[i], w3[i], _, _ = _five_rounds(_five_rounds(counter))


@_compiled
def enrol(
    key: Array, first: int, count: int, split: Wheel, shares: Wheel, first_state: Wheel
) -> tuple[Array, Array, Array, Array]:
    """Each user's model, segment, first state, and the word that decides their sensitivity."""
    words, drawn = np.empty((4, count), uint32), np.zeros((3, count), uint32)
    model, segment, state = drawn[0], drawn[1], drawn[2]
    _philox(key, _ENROL, _ZERO, first, _numbers(count), count, words)
    _spin(split, model, words[0], count, model)
    _spin(shares, segment, words[1], count, segment)
    _spin(first_state, segment, words[3], count, state)
    return model, segment, state, words[2]


@_compiled
def _numbers(count: int) -> Array:
    numbers = np.empty(count, uint32)
    for index in range(count):
        numbers[index] = index
    return numbers


@_compiled
def _play(
    key: Array, rules: Dynamics, crowd: Crowd, start: int, turns: Array
) -> tuple[Array, Array]:
    """Fill `turns` for a block of users. Returns their numbers of turns and last memories.

    Each stage is a short loop of its own, in unsigned integers, with arithmetic in place of
    branches that no processor could predict.
    """
    size = min(len(turns), len(crowd.model) - start)
    first, prompts, responses = crowd.first + start, rules.prompts, rules.responses
    has_states, has_memory = rules.states > 1, rules.memories > 1

    # By user. `voice` and `mind` are the first of their segment's; memory and state are added.
    own = np.zeros((6, size), uint32)
    voice, memory, mind, state, taken, gone = own[0], own[1], own[2], own[3], own[4], own[5]
    threshold = np.empty(size, int64)
    for u in range(size):
        voice[u], state[u] = crowd.voice[start + u], crowd.state[start + u]
        mind[u] = crowd.segment[start + u] * rules.states
        threshold[u] = np.ceil(crowd.sensitivity[start + u] * WORD - 0.5)
    # By place among the users still in the episode.
    now = np.zeros((6, size), uint32)
    user, prompt, response, row, drawn, hidden = now[0], now[1], now[2], now[3], now[4], now[5]
    words, more = np.empty((4, size), uint32), np.empty((4, size), uint32)
    w0, w1, w2, w3 = words[0], words[1], words[2], words[3]

    for episode in range(rules.episodes):
        count = _ZERO
        for u in range(size):
            user[count] = u
            count += 1 - gone[u]
        if count == 0:
            break
        _philox(key, _EPISODE, episode << 16, first, user, count, words)
        if has_states and episode > 0:
            for i in range(count):
                row[i] = mind[user[i]] + state[user[i]]
            _spin(rules.drift, row, w0, count, drawn)
            for i in range(count):
                state[user[i]] = drawn[i]
        for i in range(count):
            row[i] = mind[user[i]] + state[user[i]]
        _spin(rules.opening, row, w1, count, prompt)

        for turn in range(rules.turns):
            _philox(key, _TURN, episode << 16 | turn, first, user, count, words)
            if has_states or has_memory:
                for i in range(count):
                    hidden[i] = state[user[i]] | memory[user[i]] << (_MEMORY_AT - _STATE)
            for i in range(count):
                row[i] = (voice[user[i]] + memory[user[i]]) * prompts + prompt[i]
            _spin(rules.quality, row, w0, count, response)

            if has_memory:
                _philox(key, _MEMORY, episode << 16 | turn, first, user, count, more)
                for i in range(count):
                    row[i] = row[i] * responses + response[i]
                _spin(rules.remember, row, more[0], count, drawn)
                for i in range(count):
                    memory[user[i]] = drawn[i]

            for i in range(count):
                asked = (mind[user[i]] + state[user[i]]) * prompts + prompt[i]
                row[i] = asked * responses + response[i]
            if has_states:
                _spin(rules.become, row, w3, count, drawn)
                for i in range(count):
                    u = user[i]
                    state[u] += int64(w1[i] < threshold[u]) * (int64(drawn[i]) - int64(state[u]))
            _choose_rules(rules, user, mind, state, threshold, prompt, w1, count, row)
            _spin(rules.moves, row, w2, count, drawn)

            stamp = episode << _EPISODE_AT | turn << _TURN_AT
            carry_on = HIT_LIMIT * int64(turn == rules.turns - 1)
            count = _record(now, count, prompts, stamp, carry_on, taken, gone, turns)
            if count == 0:
                break
    return taken, memory


@_loop
def _choose_rules(
    rules: Dynamics,
    user: Array,
    mind: Array,
    state: Array,
    threshold: Array,
    prompt: Array,
    words: Array,
    count: int,
    row: Array,
) -> None:
    """Replace each row of `reaction` by the row of `moves` that the user follows."""
    reaction, habit, prompts = rules.reaction, rules.habit, uint64(rules.prompts)
    for i in range(count):
        u = user[i]
        own, usual = reaction[row[i]], habit[uint64(mind[u] + state[u]) * prompts + prompt[i]]
        row[i] = usual + (int64(words[i] < threshold[u]) & int64(own >= 0)) * (own - usual)


@_loop
def _record(
    now: Array,
    count: int,
    prompts: int,
    stamp: int,
    carry_on: int,
    taken: Array,
    gone: Array,
    turns: Array,
) -> Any:
    """Log the turn, and close ranks over the users who left. Returns how many stay."""
    user, prompt, response, moves, hidden = now[0], now[1], now[2], now[4], now[5]
    staying = _ZERO
    for i in range(count):
        u, asked, move = user[i], int64(prompt[i]), int64(moves[i])
        ending = max(move - prompts, 0)  # same, leave and quit follow the prompts
        stays = int64(ending == 0)
        shown = stamp | asked | int64(response[i]) << _RESPONSE
        turns[u, taken[u]] = (
            shown | (ending + stays * carry_on) << _ENDING | int64(hidden[i]) << _STATE
        )
        taken[u] += 1
        gone[u] = ending >> 1
        user[uint64(staying)] = u
        prompt[uint64(staying)] = move + int64(move == prompts) * (asked - move)
        staying += stays
    return staying


@_compiled
def _block(rules: Dynamics) -> Array:
    steps = rules.episodes * rules.turns
    # An odd width keeps users' turns from landing on the same few cache lines.
    return np.empty((max(1, min(_BLOCK, (1 << 21) // steps)), steps | 1), int64)


@_inlined
def _cell(record: int, per_episode: int, per_turn: int, responses: int) -> Any:
    return uint64(
        (record >> _EPISODE_AT & _STEP_MASK) * per_episode
        + (record >> _TURN_AT & _STEP_MASK) * per_turn
        + (record & _PROMPT_MASK) * responses
        + (record >> _RESPONSE & _SMALL_MASK)
    )


@_compiled
def tally(key: Array, rules: Dynamics, crowd: Crowd, counts: Array, columns: Any) -> int:
    """Add the crowd's turns to counts[model, segment, (episode, turn, prompt, response)].

    Unless `columns` is empty, its arrays take the rows, in the order of `engine.COLUMNS`.
    """
    users, models, segments, episodes, numbers, prompts, responses, endings, minds, memos = columns
    turns, per_turn = _block(rules), rules.prompts * rules.responses
    per_episode, rows = rules.turns * per_turn, 0
    for start in range(0, len(crowd.model), len(turns)):
        taken, _ = _play(key, rules, crowd, start, turns)
        for user in range(len(taken)):
            model, segment = crowd.model[start + user], crowd.segment[start + user]
            for i in range(int64(taken[user])):
                cell = _cell(turns[user, i], per_episode, per_turn, rules.responses)
                counts[uint64(model), uint64(segment), cell] += 1
            if len(users):
                for i in range(int64(taken[user])):
                    record, row = turns[user, i], uint64(rows + i)
                    users[row] = crowd.first + start + user
                    models[row], segments[row] = model, segment
                    episodes[row] = record >> _EPISODE_AT & _STEP_MASK
                    numbers[row] = record >> _TURN_AT & _STEP_MASK
                    prompts[row] = record & _PROMPT_MASK
                    responses[row] = record >> _RESPONSE & _SMALL_MASK
                    endings[row] = record >> _ENDING & 3
            if len(minds):
                for i in range(int64(taken[user])):
                    minds[rows + i] = turns[user, i] >> _STATE & _SMALL_MASK
                    memos[rows + i] = turns[user, i] >> _MEMORY_AT & _SMALL_MASK
            rows += int64(taken[user])
    return rows


@_compiled
def square_sums(
    key: Array, rules: Dynamics, crowd: Crowd, terms: Array, centres: Array, widths: Array
) -> Array:
    """Sum terms[model, (turn, prompt, response), j] over each user's rows, less centres[model, j].

    Returns the sum of their squares over users, by model and j. Only a model's first `widths`
    terms are read, four at a time. The last j counts the turns themselves.
    """
    turns, per_turn = _block(rules), rules.prompts * rules.responses
    per_turn *= terms.shape[1] > per_turn
    squares = np.zeros(centres.shape)
    for start in range(0, len(crowd.model), len(turns)):
        taken, _ = _play(key, rules, crowd, start, turns)
        for user in range(len(taken)):
            model = uint64(crowd.model[start + user])
            squares[model, -1] += (taken[user] - centres[model, -1]) ** 2
            for j in range(0, widths[model], 4):
                j0, j1, j2, j3 = uint64(j), uint64(j + 1), uint64(j + 2), uint64(j + 3)
                a = b = c = d = 0.0
                for i in range(int64(taken[user])):
                    cell = _cell(turns[user, i], _ZERO, per_turn, rules.responses)
                    a += terms[model, cell, j0]
                    b += terms[model, cell, j1]
                    c += terms[model, cell, j2]
                    d += terms[model, cell, j3]
                squares[model, j0] += (a - centres[model, j0]) ** 2
                squares[model, j1] += (b - centres[model, j1]) ** 2
                squares[model, j2] += (c - centres[model, j2]) ** 2
                squares[model, j3] += (d - centres[model, j3]) ** 2
    return squares


@_compiled
def last_memories(key: Array, rules: Dynamics, crowd: Crowd) -> Array:
    turns, memories = _block(rules), np.empty(len(crowd.model), int64)
    for start in range(0, len(memories), len(turns)):
        _, memory = _play(key, rules, crowd, start, turns)
        for user in range(len(memory)):
            memories[start + user] = memory[user]
    return memories


@_compiled
def noise_words(key: Array, first: int, count: int, episodes: int, turns: int) -> Array:
    """Shape (episode, turn, 4, user)."""
    words, users = np.empty((episodes, turns, 4, count), uint32), _numbers(count)
    for episode in range(episodes):
        for turn in range(turns):
            _philox(key, _NOISE, episode << 16 | turn, first, users, count, words[episode, turn])
    return words


@_compiled
def play_linear(users: Array, models: Array, noise: Array) -> tuple[Array, Array]:
    """`users` and `models` hold each user's intercept, sensitivity and noise, on either side."""
    _, episodes, turns, count = noise.shape
    prompts, responses = np.empty((count, episodes, turns)), np.empty((count, episodes, turns))
    for who in range(count):
        for episode in range(episodes):
            response = 0.0
            for turn in range(turns):
                asks, answers = noise[0, episode, turn, who], noise[1, episode, turn, who]
                prompt = users[who, 0] + users[who, 1] * response + users[who, 2] * asks
                response = models[who, 0] + models[who, 1] * prompt + models[who, 2] * answers
                prompts[who, episode, turn], responses[who, episode, turn] = prompt, response
    return prompts, responses
