"""Writes synthetic support messages as CSV: python generate.py 100000 > messages.csv

No customer wrote them. Each is put together from the phrases below, and its `topic` is that of its main phrase.
"""

import csv
import random
import sys

PHRASES = {
    "billing": [
        "I was charged twice for order {number}.",
        "Please send the invoice for order {number} again.",
        "The amount on my statement is {amount} more than the price you showed.",
        "My card was declined, but the money has left my bank.",
        "When will the {amount} you owe me come back?",
        "The discount code did not lower what I paid.",
    ],
    "delivery": [
        "The tracking number for order {number} shows nothing.",
        "My parcel has not arrived, and it is {days} days late.",
        "The box was left in the rain, and all in it is wet.",
        "The driver went to my old address.",
        "Only half of what I paid for was in the box.",
        "Can order {number} come on Friday instead?",
    ],
    "account": [
        "The password reset mail never comes.",
        "I have been locked out for {days} days.",
        "How do I change the address and phone on my profile?",
        "The code you text me to sign in goes to my old phone.",
        "Somebody else seems to be using my login.",
    ],
    "fault": [
        "The app crashes as soon as I open it.",
        "The page stays blank after I press the pay button.",
        "Since the update, search finds nothing at all.",
        "The site shows error {days}3 when I open my profile.",
        "Pictures do not load on my phone.",
    ],
    "cancellation": [
        "Please cancel my subscription.",
        "I do not want the plan to renew next month.",
        "We are moving abroad, so stop the monthly box.",
        "How do I leave before I am charged again?",
        "The price is too high now, and I want to end my membership.",
    ],
}
OPENINGS = ["Hello,", "Hi there,", "Good morning,", "Dear team,", "", ""]
ASIDES = [
    "I have been a customer for {days} years and this has never come up before.",
    "I wrote about this {days} days ago, and nobody has replied.",
    "I tried to call, but gave up after {days} minutes in the queue.",
    'Your help page just says "contact us", so here I am.',
    "It is rather urgent, as I am away from the end of the week.",
    "My reference is {number}, in case you need it.",
]
CLOSINGS = ["Thanks.", "Please help!", "Kind regards,\nZoë", "Many thanks,\nSam", ""]


def messages(count, seed):
    """Pairs of text and topic. A fifth also touch on a second topic, and a few are repeats."""
    chance, last = random.Random(seed), None
    for _ in range(count):
        if last is None or chance.random() > 0.03:
            topic, other = chance.sample(list(PHRASES), 2)
            parts = [chance.choice(OPENINGS), chance.choice(PHRASES[topic]), *chance.sample(ASIDES, 3)]
            if chance.random() < 0.2:
                parts.append(f"Less importantly: {chance.choice(PHRASES[other])}")
            values = {"number": chance.randrange(10**6, 10**7), "days": chance.randrange(2, 40)}
            text = " ".join([*parts, chance.choice(CLOSINGS)]).format(amount=f"€{chance.randrange(5, 200)}", **values)
            last = text.strip(), topic
        yield last


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8", newline="")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "text", "topic"])
    for number, message in enumerate(messages(int(sys.argv[1]) if sys.argv[1:] else 100_000, seed=1), 1):
        writer.writerow([f"synthetic-{number}", *message])
