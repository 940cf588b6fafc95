"""Guesses a line's language from its commonest words."""

import re

COMMON_WORDS = {
    "English": {"the", "is", "and", "it", "was", "not", "of", "to", "you"},
    "French": {"le", "la", "est", "et", "je", "ne", "pas", "en", "merci"},
    "German": {"das", "der", "die", "ist", "nicht", "und", "ich", "ein", "danke"},
}


def split(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def guess(line: str) -> dict[str, str | float]:
    words = re.findall(r"\w+", line.lower())
    hits = {language: sum(word in common for word in words) for language, common in COMMON_WORDS.items()}
    best = max(hits, key=lambda language: hits[language])
    return {"language": best, "confidence": hits[best] / (sum(hits.values()) + 1)}
