"""What the libraries know of each language: stop words, stems and lemmas."""

import functools
import runpy
from importlib.util import find_spec
from pathlib import Path

from whyfit.core.errors import InputError, unknown

_CODES = {
    "arabic": "ar", "armenian": "hy", "basque": "eu", "catalan": "ca", "czech": "cs", "danish": "da", "dutch": "nl",
    "english": "en", "estonian": "et", "finnish": "fi", "french": "fr", "german": "de", "greek": "el", "hindi": "hi",
    "hungarian": "hu", "indonesian": "id", "irish": "ga", "italian": "it", "lithuanian": "lt", "norwegian": "nb",
    "persian": "fa", "polish": "pl", "portuguese": "pt", "romanian": "ro", "russian": "ru", "spanish": "es",
    "swedish": "sv", "turkish": "tr", "ukrainian": "uk",
}  # fmt: skip
_NAMES = {code: name for name, code in _CODES.items()}
_CONTRACTED = "s t d m ll ve don didn doesn isn wasn aren weren hasn haven hadn couldn wouldn shouldn"


def is_english(language: str) -> bool:
    return language.lower() in ("english", "en")


@functools.cache
def english_stop_words() -> frozenset[str]:
    """scikit-learn's list, and the halves of contractions. Only the list's file is run: the package takes a second."""
    package = find_spec("sklearn")
    assert package is not None and package.origin is not None
    listed = runpy.run_path(str(Path(package.origin).parent / "feature_extraction" / "_stop_words.py"))
    return frozenset([*listed["ENGLISH_STOP_WORDS"], *_CONTRACTED.split()])


def stems(words: list[str], language: str) -> list[str]:
    import Stemmer

    name = _NAMES.get(language.lower(), language.lower())
    if name not in Stemmer.algorithms():
        raise unknown("stemmer for the language", language, Stemmer.algorithms())
    return list(Stemmer.Stemmer(name, 0).stemWords(words))


def lemmas(words: list[str], language: str) -> list[str]:
    try:
        import simplemma
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES
    except ImportError as error:
        raise InputError("Lemmas need an extra: pip install 'whyfit[text]'") from error
    code = _CODES.get(language.lower(), language.lower())
    if code not in SUPPORTED_LANGUAGES:
        raise unknown("dictionary for the language", language, [_NAMES.get(c, c) for c in sorted(SUPPORTED_LANGUAGES)])
    return [simplemma.lemmatize(word, code) for word in words]
