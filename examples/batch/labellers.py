"""Two agents that need no key. Neither is a language model, and neither reads the prompt."""

import math
import re
from collections import Counter, defaultdict

from generate import messages

RULES = {
    "billing": re.compile(r"charged twice|invoice", re.IGNORECASE),
    "delivery": re.compile(r"tracking number|parcel", re.IGNORECASE),
    "account": re.compile(r"password|locked out", re.IGNORECASE),
    "fault": re.compile(r"crashes|error \d+", re.IGNORECASE),
    "cancellation": re.compile(r"cancel my", re.IGNORECASE),
}


def rules(batch):
    """Settles a message if exactly one rule matches it, and abstains from the rest."""
    answers = []
    for item in batch["items"]:
        matches = [(label, found[0]) for label, rule in RULES.items() if (found := rule.search(item["text"]))]
        if len(matches) == 1:
            label, phrase = matches[0]
            answers.append({"id": item["id"], "label": label, "reason": f"it says {phrase!r}", "confidence": 1})
        else:
            answers.append({"id": item["id"], "label": None, "reason": f"{len(matches)} rules match"})
    return {"answers": answers}


def words_of(text):
    return re.findall(r"[^\W\d]+", text.lower())


def train(examples):
    """For each label: the log of its prior, and of each word's smoothed likelihood."""
    counts, sizes = defaultdict(Counter), Counter()
    for text, label in examples:
        counts[label].update(words_of(text))
        sizes[label] += 1
    vocabulary = set().union(*counts.values())
    priors = {label: math.log(size / sizes.total()) for label, size in sizes.items()}
    totals = {label: seen.total() + len(vocabulary) for label, seen in counts.items()}
    return priors, {
        word: {label: math.log((counts[label][word] + 1) / totals[label]) for label in counts} for word in vocabulary
    }


PRIORS, LIKELIHOODS = train(messages(2_000, seed=2))


def bayes(batch, ctx):
    """Multinomial naive Bayes, trained on synthetic messages. It reports the words that it read as tokens."""
    texts = {item["id"]: words_of(item["text"]) for item in batch["items"]}
    ctx.usage(tokens=sum(map(len, texts.values())))
    return {"answers": [{"id": item_id, **classify(words)} for item_id, words in texts.items()]}


def classify(words):
    known = [word for word in words if word in LIKELIHOODS]
    if not known:
        return {"label": None, "reason": "it has no word that the classifier knows"}
    scores = {label: prior + sum(LIKELIHOODS[word][label] for word in known) for label, prior in PRIORS.items()}
    best, second, *_ = sorted(scores, key=scores.get, reverse=True)
    telling = sorted(set(known), key=lambda word: (LIKELIHOODS[word][second] - LIKELIHOODS[word][best], word))[:3]
    return {
        "label": best,
        "reason": f"the words {', '.join(telling)} favour it over {second}",
        "confidence": round(1 / sum(math.exp(score - scores[best]) for score in scores.values()), 4),
    }
