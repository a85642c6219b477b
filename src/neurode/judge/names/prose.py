"""Making an answer look like the newswire that the model learnt from. No character changes its place."""

import re
from collections.abc import Container, Iterator

# After a word that is too long for an initial or a title ("J.", "Dr.", "Prof."), or at the end of a line.
_BREAK = re.compile(r"(?:(?<=[^\W\d_]{5}[.!?])|(?<=[\s\W][a-z]{4}[.!?])|(?<=[\d)\]\"][.!?])) +|[\r\n]+")
_MARKDOWN = re.compile(r"[*`#|~]|(?<![^\W_])_|_(?![^\W_])")
# Words of prose, rather than parts of an address or of code.
_WORD = re.compile(r"(?<![\w@./\\-])(?:[A-Z]{3,}|[a-z]{4,})(?![\w@/(\[=]|\.\w| ?=)")
_LETTER = re.compile(r"[^\W\d_]")


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Where each sentence that has a letter starts, and the sentence without Markdown's marks."""
    text = _MARKDOWN.sub(" ", text)
    start = 0
    for end, following in [*(gap.span() for gap in _BREAK.finditer(text)), (len(text), 0)]:
        if _LETTER.search(text, start, end):
            sentence = text[start:end].lstrip()
            yield end - len(sentence), sentence.rstrip()
        start = following


def recased(sentence: str, vocabulary: Container[str]) -> str:
    """The model leans on capitals, so "SCALIA" and "sara" are given theirs. "NASA" and "mark" stay."""

    def usual_form(match: re.Match[str]) -> str:
        word = match[0]
        is_shouted = word.isupper() and len(word) > 4
        if word not in vocabulary and (is_shouted or word.capitalize() in vocabulary):
            return word.capitalize()
        return word

    return _WORD.sub(usual_form, sentence)
