"""A model small enough to work out by hand, so that what is drawn depends on no training."""

import asyncio
import math
import re
from zlib import crc32

from topotext.engine.records.complexes import ComplexRule, Match
from topotext.engine.records.explanations import (
    CorpusView,
    EdgeKindEffect,
    Explanation,
    Neighbour,
    Sentence,
    TokenAttention,
    TopicShare,
    WordLink,
)
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.questions import Answer, Ready
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.tokens import without_words, words_of

LABELS = ("billing", "delivery", "login")
CLUES = {
    ("paid",): ("billing", 1.0),
    ("refund",): ("billing", 2.5),
    ("parcel",): ("delivery", 1.5),
    ("came",): ("delivery", 0.4),
    ("courier",): ("delivery", 1.0),
    ("never", "came"): ("delivery", 0.8),
    ("password",): ("login", 3.0),
}
NEAREST = [
    Neighbour("The parcel never turned up", ("delivery",), 0.81),
    Neighbour("I paid on Monday, and the order still says that it is waiting for a payment", ("billing",), 0.62),
    Neighbour("courier left my parcel in the rain", ("delivery",), 0.55),
]
MATCHES = {
    ("parcel",): Match("The parcel never turned up", ("delivery",), ((4, 10),), 0.93),
    ("never", "came"): Match("The parcel never turned up", ("delivery",), ((11, 16), (17, 23)), 0.71),
    ("paid",): Match(NEAREST[1].text, ("billing",), ((68, 75),), 0.64),
}
TOPICS = [(0.58, ("parcel", "courier", "late", "door")), (0.31, ("paid", "card", "refund")), (0.11, ("code", "reset"))]


def _shape(text, off, rule):
    return build_complex(without_words(text, [piece.words[0] for piece in off if len(piece.words) == 1]), rule, off)


def _probabilities(shape, boldness):
    scores = dict.fromkeys(LABELS, 0.0)
    for piece in dict.fromkeys(shape.piece(part).words for part in (*shape.words, *shape.edges)):
        label, score = CLUES.get(piece, ("login", 0))
        scores[label] += boldness * score
    total = sum(map(math.exp, scores.values()))
    return {label: math.exp(score) / total for label, score in scores.items()}


def _shares(weights):
    return [weight / sum(weights) for weight in weights]


def explain(question, rule=ComplexRule(), model="cscn", effects=True):  # noqa: B008
    """`model` says which parts to give: those of cscn, of tfidf (which is half as bold) or of gowtopgcn."""
    boldness = 0.5 if model == "tfidf" else 1
    explanation = Explanation.of(_shape(question.text, question.off, rule))
    explanation.off = question.off
    probabilities = _probabilities(explanation, boldness)
    best = max(probabilities, key=probabilities.get)
    reason = "blank" if not explanation.words else "uncertain" if probabilities[best] < 0.4 else None
    explanation.prediction = Prediction(
        text=explanation.text,
        label=best if explanation.words else None,
        probabilities=probabilities,
        confidence=probabilities[best],
        abstained=bool(reason),
        reason=reason,
    )
    if not explanation.words:
        return explanation
    label = explanation.explained_label = question.label or best
    explanation.nearest = NEAREST
    shapes = [*(edge for edge in explanation.edges if edge.kind != "self"), *explanation.triangles]
    for part in (explanation.words + shapes * (model == "cscn")) * (effects and len(question.text) < 500):
        left = _shape(question.text, (*question.off, explanation.piece(part)), rule)
        now, without = probabilities[label], _probabilities(left, boldness)[label]
        part.effect, part.log_odds = now - without, math.log(now / (1 - now) * (1 - without) / without)
    if model == "cscn":
        # 0.6 × 0.7 + 0.4 × 1.45 = 1, so their weighted geometric mean is the prediction.
        explanation.branches = {
            "complex": _probabilities(explanation, 0.7),
            "transformer": _probabilities(explanation, 1.45),
        }
        explanation.branch_weights = {"complex": 0.6, "transformer": 0.4}
        for parts in (explanation.words, explanation.edges):
            weights = [0.2 + CLUES.get(explanation.piece(part).words, ("", 0))[1] for part in parts]
            for part, share in zip(parts, _shares(weights), strict=True):
                part.attention, part.match = share, MATCHES.get(explanation.piece(part).words)
        if question.text.startswith("Hi!"):  # Only these, so that the other texts' screens have room for all.
            found = list(re.finditer(r"\S[^.!]*[.!]?", explanation.text))
            weights = [0.1 + sum(CLUES.get((word,), ("", 0))[1] for word in words_of(each[0])) for each in found]
            shares = zip(found, _shares(weights), strict=True)
            explanation.sentences = [Sentence(each[0], each.span(), share) for each, share in shares]
    if model == "cscn" and question.token_attention:
        explanation.token_attention = token_attention(["[CLS]", *words_of(explanation.text, 20), "[SEP]"])
    if model == "gowtopgcn":
        words = sorted((word.text for word in explanation.words if len(word.text) > 3), key=len, reverse=True)
        links = [
            WordLink(word, len(word) / 12, crc32(word.encode()) % 2, [("order", 2.5), ("late", 0.75)]) for word in words
        ]
        topics = [
            TopicShare(number, share, top, number == 0, number == 2) for number, (share, top) in enumerate(TOPICS)
        ]
        kinds = [EdgeKindEffect("text-word", 0.31, 1.4), EdgeKindEffect("text-topic", -0.02, -0.1)]
        explanation.corpus = CorpusView(links, topics, effects=kinds if effects else [])
    return explanation


def token_attention(tokens, layers=3, heads=4):
    """Head h looks h tokens ahead, more sharply in each layer."""
    indices = range(len(tokens))

    def row(layer, head, source):
        return _shares([1 / (1 + abs(target - source - head)) ** (layer + 1) for target in indices])

    return TokenAttention(
        tokens, [[[row(layer, head, at) for at in indices] for head in range(heads)] for layer in range(layers)]
    )


class WordInspector:
    """Stands where the worker's client does. Like the worker, it answers only the newest question, twice."""

    def __init__(self, run):
        self.run, self.asked, self.arrived = run, [], asyncio.Event()

    def ask(self, question):
        self.asked.append(question)
        self.arrived.set()

    async def replies(self):
        rule, model = self.run.settings().complex_rule, self.run.manifest().model
        yield Ready()
        while await self.arrived.wait():
            self.arrived.clear()
            question = self.asked[-1]
            for final in (False, True):
                yield Answer(question, explain(question, rule, model, effects=final), final)
