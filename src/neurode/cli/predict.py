"""`neurode predict`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from neurode.cli.options import AsJson
from neurode.errors import NeurodeError

if TYPE_CHECKING:
    from neurode.connectionist import LanguageModel, NeurodeNet


def predict(
    network: Annotated[Path, Argument(help="A file that `neurode train --out` wrote.", show_default=False)],
    data: Annotated[
        Path | None,
        Argument(help="A table of inputs; for a language model, a text to score.", show_default=False),
    ] = None,
    out: Annotated[Path | None, Option(help="Write the predictions or the sample to this file.")] = None,
    prompt: Annotated[str, Option(help="The text for a language model to go on from.")] = "",
    length: Annotated[int, Option(help="How many words or letters to write.")] = 50,
    temperature: Annotated[float, Option(help="0 takes the likeliest; above 1 takes more risks.")] = 1.0,
    seed: Annotated[int | None, Option(help="Fix the sample.", show_default="a new one")] = None,
    as_json: AsJson = False,
) -> None:
    """Use a trained network: predict the rows of a table, score a text, or write one."""
    from neurode.cli.outputs import check_outputs
    from neurode.connectionist import LanguageModel, NeurodeNet

    check_outputs({"--out": out}, [network, data])
    net = NeurodeNet.load(network)
    if net.vocabulary is None:
        if data is None or prompt:
            raise NeurodeError(f"{network} predicts the rows of a table. Name one after it, and no --prompt.")
        _predict_rows(net, data, out, as_json)
    elif data is None:
        sample = LanguageModel(net).sample(length, prompt, temperature=temperature, seed=seed)
        if unknown := int((net.vocabulary.encode(prompt) == net.vocabulary.unknown).sum()):
            print(f"The vocabulary lacks {unknown:,} of the prompt's {net.vocabulary.unit}.", file=sys.stderr)
        if out:
            _write(out, sample)
        print(json.dumps({"prompt": prompt, "sample": sample}) if as_json else sample)
    elif prompt or out:
        raise NeurodeError("--prompt and --out are for writing a sample. Leave them out, or else the text.")
    else:
        _score_text(LanguageModel(net), data, as_json)


def _predict_rows(net: NeurodeNet, data: Path, out: Path | None, as_json: bool) -> None:
    from neurode.connectionist.predictions import Predictions
    from neurode.support.tables import read_table

    predictions = Predictions(net, read_table(data))
    score = predictions.score
    if out:
        _write(out, predictions.csv())
    if as_json:
        figures = score.figures() if score else {"rows": len(predictions.columns["row"])}
        print(json.dumps(figures | ({} if out else {"predictions": predictions.columns})))
    else:
        print(f"Predictions in {out}\n" if out else predictions.csv(), end="")
    if predictions.unscored:
        print(predictions.unscored, file=sys.stderr)
    elif score and not as_json:
        print(score, file=sys.stdout if out else sys.stderr)  # the CSV must be alone in a pipe


def _score_text(model: LanguageModel, data: Path, as_json: bool) -> None:
    from neurode.connectionist.language import perplexity

    tokens, following = model.net.read_text(data)
    unknown, value = (
        int((following == model.vocabulary.unknown).sum()),
        perplexity(model.net, tokens, following),
    )
    if as_json:
        print(json.dumps({"perplexity": value, "tokens": len(following), "unknown": unknown}))
    else:
        count = f"{len(following):,} {model.vocabulary.unit}"
        print(f"Perplexity {value:.4g} on {count}, of which {unknown:,} are not in the vocabulary.")


def _write(path: Path, text: str) -> None:
    from neurode.support.storage import atomic_write

    with atomic_write(path) as file:
        file.write(text.encode())
