"""A help desk that looks its answers up. Its two models need no key: one forgives typing errors."""

import re

ANSWERS = {
    "return deadline": "You can return an item within 30 days.",
    "refund arrive": "A refund takes 5 working days.",
    "damaged broken": "Send us a photo, and we will replace it.",
    "receipt invoice": "Your order number will do in place of a receipt.",
    "delivery duration": "Delivery takes 2 to 4 days.",
    "tracking parcel": "The tracking link is in your confirmation email.",
    "international abroad": "We ship to 40 countries.",
    "change address": "You can change the address until the order is packed.",
}


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def trigrams(text: str) -> set[str]:
    return {word[n : n + 3] for word in words(text) for n in range(len(word) - 2)}


def answer(question: str, model: str) -> str:
    parts = {"words": words, "trigrams": trigrams}[model]
    fit, topic = max((len(parts(question) & parts(one)) / len(parts(one)), one) for one in ANSWERS)
    if not fit:
        return "Please write to our support team."
    return ANSWERS[topic] if fit >= 0.4 else f"I am not sure. {ANSWERS[topic]}"
