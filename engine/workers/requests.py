"""The worker that answers the explorer's requests, so that the explorer never loads a model.

Each process serves one request. The explorer imports this module too, so the heavy imports are inside `serve`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from topotext.engine.processes import keep_few_kernels, loading_libraries
from topotext.engine.records.counts import Divide, ListTexts, WriteWorkbook, Written
from topotext.engine.records.drift import Drift
from topotext.engine.records.label_queue import LabellingState, Start
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.questions import Answer, Question, Ready
from topotext.engine.records.review import PairedRuns
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions
from topotext.engine.teacher.asking import Plan, Wanted
from topotext.engine.workers.transport import Channel, Request, run_worker

_TYPING_PAUSE = 0.03


class Inspect(Request[None]):
    """Keep a run's model loaded, and answer the newest `Question`."""

    run: str

    def serve(self, channel: Channel) -> None:
        run = Run(Path(self.run))
        with loading_libraries():
            from topotext.engine.inference.explainer import Explainer

            loaded = run.weights_stamp
            explainer = Explainer.load(run)
            explainer.explain(Question("ready when you are"), effects=False)  # The first pass is slow.
        channel.send(Ready(explainer.predictor.preparation.as_values()))
        while True:
            try:
                question = channel.receive(Question, newest=True)
                if (stamp := run.weights_stamp) not in (loaded, None):
                    explainer, loaded = Explainer.load(run), stamp
                explanation = explainer.explain(question, effects=False)
                channel.send(Answer(question, explanation, final=False))
                # Effects cost a pass for each piece, so they wait for a pause and give way to a newer question.
                paused = question.effects and not channel.has_request(_TYPING_PAUSE)
                if paused and explainer.add_effects(question, explanation, channel.has_request):
                    channel.send(Answer(question, explanation, final=True))
            except Exception as error:
                channel.fail(error)


class QueueLabels(Request[None]):
    """Answer each `LabellingState` with an `Update`."""

    start: Start

    def serve(self, channel: Channel) -> None:
        from topotext.engine.labelling.queue import LabellingQueue

        queue = LabellingQueue.open(self.start, channel.report)
        while True:
            channel.send(queue.update(channel.receive(LabellingState)))


class PlanQuestions(Request[Plan]):
    wanted: Wanted

    def serve(self, channel: Channel) -> Plan:
        from topotext.engine.labelling.teacher_plan import plan_questions

        return plan_questions(self.wanted, channel.report)


class MapTexts(Request[None]):
    """Send the `TextMap` of a run, or else of the data in `settings`. Then answer each text with `Placed`."""

    run: str = ""
    settings: dict[str, Any] = {}

    def serve(self, channel: Channel) -> None:
        from topotext.engine.labelling.text_map import map_data, map_run
        from topotext.engine.presets import resolve

        if self.run:
            mapped = map_run(Run(Path(self.run)), channel.report)
        else:
            mapped = map_data(resolve(self.settings).located(), channel.report)
        channel.send(mapped.map)
        while True:
            try:
                channel.send(mapped.place(channel.receive(str)))
            except Exception as error:
                channel.fail(error)


class Compare(Request[PairedRuns]):
    old: str
    new: str
    data: str

    def serve(self, channel: Channel) -> PairedRuns:
        from topotext.engine.review.paired import compare_on_data

        old, new = Run(Path(self.old)), Run(Path(self.new))
        return compare_on_data(old, new, self.data, ReadOptions(), report=channel.report)


class Labelled(Struct):
    rows: int = 0
    abstained: int = 0
    truncated: int = 0
    notices: list[str] = []


class PredictFile(Request[Labelled]):
    """As `predict --file --out`. If it is cancelled, `out` is left as it was."""

    run: str
    data: str
    options: ReadOptions
    out: str

    @property
    def output(self) -> Path:
        return Path(self.out)

    def serve(self, channel: Channel) -> Labelled:
        keep_few_kernels()
        from topotext.engine.inference.fallback import FallbackChoice
        from topotext.engine.inference.file_prediction import label_file
        from topotext.engine.runs.stored_policy import routing_columns

        run, counts = Run(Path(self.run)), Labelled()

        def classify(chunks: Iterator[list[str]]) -> Iterator[list[Prediction]]:
            for predictions in map(FallbackChoice().load(run).classify, chunks):
                channel.report("label", counts.rows + len(predictions), 0, "texts")
                yield predictions

        column, further, warn = run.settings().text_column, routing_columns(run), counts.notices.append
        for prediction in label_file(self.data, self.output, self.options, classify, column, warn, further):
            counts.rows += 1
            counts.abstained += prediction.abstained
            counts.truncated += prediction.truncated
        return counts


class Compared(Struct):
    drift: Drift
    group_texts: list[list[str]]
    """The texts of each group, the most typical first."""


class CheckDrift(Request[Compared]):
    run: str
    data: str
    options: ReadOptions

    def serve(self, channel: Channel) -> Compared:
        keep_few_kernels()
        from topotext.engine.inference.predictor import Predictor
        from topotext.engine.review.drift import DriftDetector

        run = Run(Path(self.run))
        drift, texts = DriftDetector(run, Predictor.load(run)).on_data(self.data, self.options, channel.report)
        return Compared(drift, [list(dict.fromkeys(texts[line] for line in group.rows)) for group in drift.groups])


class CountData(Request[None]):
    """Keep a run's answers for the data, and count, list and write them on request."""

    run: str
    data: str
    options: ReadOptions

    @property
    def writes(self) -> bool:
        return True

    def serve(self, channel: Channel) -> None:
        keep_few_kernels()
        from topotext.engine.review.count_workbook import write_workbook
        from topotext.engine.review.counted_rows import CountedRows
        from topotext.engine.review.counting import count

        rows = CountedRows(Run(Path(self.run)), self.data, self.options, report=channel.report)
        while True:
            try:
                asked = channel.receive(Divide | ListTexts | WriteWorkbook)  # type: ignore[arg-type]
                rows.follow_edits()
                if isinstance(asked, ListTexts):
                    channel.send(rows.texts(asked.label, asked.by, asked.segment))
                elif isinstance(asked, Divide):
                    channel.send(count(rows, asked.by))
                else:
                    channel.send(Written(asked.out, write_workbook(Path(asked.out), rows, count(rows, asked.by))))
            except Exception as error:
                channel.fail(error)


if __name__ == "__main__":
    run_worker(Inspect | QueueLabels | PlanQuestions | MapTexts | Compare | PredictFile | CheckDrift | CountData)
