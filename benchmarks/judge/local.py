"""Print the figures of docs/local-judge.md. It needs the torch extra, and pairs in LLMBar's format.

python benchmarks/judge/local.py agreement Natural.json    how often the judge agrees with the labels
python benchmarks/judge/local.py rounding Natural.json     8-bit products against float32
python benchmarks/judge/local.py speed Natural.json        against generating a verdict and parsing it
python benchmarks/judge/local.py marks benchmarks/judge/local_marks.json    ratings and rules
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest
from transformers import AutoTokenizer

from neurode.judge.grading.run import DEFAULT_RUBRIC
from neurode.judge.local import DEFAULT_MODEL, LocalJudge, prompts
from neurode.judge.protocol import Pair, Single

# How the peer's prompt ends, the most tokens that it may write, and what counts as its verdict.
PEERS = {
    "generating the verdict alone": ("Which response is better? Reply with only A or B.", 8, r"\b[AB]\b"),
    "generating a reason first": (
        "Compare them in one sentence. Then end with [[A]] or [[B]].",
        64,
        r"\[\[[AB]",
    ),
}


def length(pair):
    return len("".join(pair.questions + pair.first + pair.second))


def read_pairs(path):
    """Each pair with whether its first answer is labelled the better, shortest first."""
    rows = json.loads(path.read_text())
    pairs = [(Pair((r["input"],), (r["output_1"],), (r["output_2"],)), r["label"] == 1) for r in rows]
    return sorted(pairs, key=lambda labelled: length(labelled[0]))


def spread(pairs, count):
    """One pair from the middle of each of `count` equal groups by length."""
    return [pairs[(2 * group + 1) * len(pairs) // (2 * count)][0] for group in range(count)]


def agreement(options):
    """Ties count half, and unjudged pairs as wrong. Shuffled, so that a part is a fair sample."""
    pairs = read_pairs(options.file)
    random.Random(0).shuffle(pairs)
    pairs = pairs[: options.pairs]
    judge = LocalJudge(options.model, cache=options.cache)
    verdicts = judge.compare([pair for pair, _ in pairs])
    right = Counter()
    for done, ((pair, first_is_better), verdict) in enumerate(zip(pairs, verdicts, strict=True), 1):
        if verdict.problem is None:
            one, other = verdict.in_order.value > 0.5, verdict.swapped.value <= 0.5
            right["by probabilities"] += 1 - abs(verdict.score(by_probabilities=True) - first_is_better)
            right["by agreement of both orders"] += 0.5 if one != other else one == first_is_better
        longer = (1 + np.sign(len(pair.first[0]) - len(pair.second[0]))) / 2
        right["by choosing the longer"] += 1 - abs(longer - first_is_better)
        print(
            f"{done} of {len(pairs)}: {right['by probabilities']:g} right", verdict.problem or "", flush=True
        )
    for rule, count in right.items():
        low, high = binomtest(int(count), len(pairs)).proportion_ci(method="wilson")
        print(f"{rule}: {count / len(pairs):.1%} (95% interval {low:.0%} to {high:.0%})")
    print(f"{judge.usage}, {time.process_time():,.0f} CPU seconds")


def rounding(options):
    """On the shortest pairs, since float32 is slow."""
    chosen = [pair for pair, _ in read_pairs(options.file)[: options.pairs or 6]]
    chances = []
    for precision in ("auto", "float32"):
        verdicts = LocalJudge(options.model, precision=precision, cache=options.cache).compare(chosen)
        chances.append(np.array([[opinion.value for opinion in verdict] for verdict in verdicts]))
    rounded, exact = ((both[:, 0] + 1 - both[:, 1]) / 2 for both in chances)
    error = np.abs(rounded - exact)
    print(f"the averaged probability moves by {error.mean():.3f} on average, and {error.max():.3f} at most")
    print(f"{np.sum((rounded > 0.5) == (exact > 0.5))} of {len(chosen)} verdicts are the same")


def generate_and_parse(network, tokenizer, pair, ending, limit, pattern):
    """Both orders in one batch, decoded greedily, and stopped as soon as each has a verdict."""
    form = prompts.BETTER._replace(question=ending)
    chats = [[{"role": "user", "content": form.text(prompts.for_pair(p))}] for p in (pair, pair.swapped())]
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )

    def verdicts(tokens):
        replies = tokenizer.batch_decode(tokens[:, batch["input_ids"].shape[1] :])
        return [re.search(pattern, reply) for reply in replies]

    def is_done(tokens, *_, **__):
        return torch.tensor([verdict is not None for verdict in verdicts(tokens)])

    return verdicts(
        network.generate(**batch, max_new_tokens=limit, do_sample=False, stopping_criteria=[is_done])
    )


def speed(options):
    """The peer runs on the judge's own network, so at its precision. They take turns on each pair."""
    pairs, count = read_pairs(options.file), options.pairs or 6
    judge = LocalJudge(options.model, cache=False)
    next(judge.compare([pairs[0][0]]))
    print(f"loading and the first pair: {time.process_time():.1f} CPU seconds", flush=True)
    network = judge._model.reader.model
    tokenizer = AutoTokenizer.from_pretrained(options.model, padding_side="left")
    seconds, parsed = Counter(), Counter()
    for pair in spread(pairs, count):
        started = time.process_time()
        next(judge.compare([pair]))
        seconds["neurode"] += time.process_time() - started
        for peer, settings in PEERS.items():
            started = time.process_time()
            parsed[peer] += sum(map(bool, generate_and_parse(network, tokenizer, pair, *settings)))
            seconds[peer] += time.process_time() - started
        print(f"up to {length(pair):,} characters:", *(f"{total:.1f} s" for total in seconds.values()))
    print(f"neurode: {seconds['neurode'] / count:.2f} CPU seconds a pair, in {judge._model.precision}")
    for peer in PEERS:
        print(
            f"{peer}: {seconds[peer] / count:.2f}, or {seconds[peer] / seconds['neurode']:.2f} times "
            f"as long; {parsed[peer]} of {2 * count} replies held a verdict"
        )


def marks(options):
    """Each row has a good answer and a bad one. Prompts were chosen on the file's other rows."""
    judge = LocalJudge(options.model, cache=options.cache)
    ratings, rules = [], []
    for question, good, bad, *rule in json.loads(options.file.read_text(encoding="utf-8"))["fresh"]:
        criterion = rule[0] if rule else DEFAULT_RUBRIC
        singles = [Single((question,), (answer,), criterion, bool(rule)) for answer in (good, bad)]
        (rules if rule else ratings).append([opinion.value for opinion in judge.grade(singles)])
    good, bad = np.transpose(ratings)
    print(f"ratings: good {good.mean():.1f}, bad {bad.mean():.1f}; in order {sum(good > bad)} of {len(good)}")
    kept, broken = np.transpose(rules)
    print(f"rules: of {len(kept)} each, {sum(kept > 0.5)} found kept and {sum(broken <= 0.5)} found broken")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (agreement, rounding, speed, marks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--cache", default=True)
    parser.add_argument("--pairs", type=int, help="all for agreement, and 6 for rounding and speed")
    options = parser.parse_args()
    torch.set_num_threads(1)
    jobs[options.job](options)
