"""The process that keeps a run's model loaded, and answers the newest `Question`."""

import sys
from pathlib import Path

from topotext.engine.processes import loading_libraries
from topotext.engine.records.questions import Answer, Question, Ready
from topotext.engine.runs.folder import Run
from topotext.engine.workers.inspector import weights_stamp
from topotext.engine.workers.transport import Channel, run_worker

_TYPING_PAUSE = 0.03


def serve(channel: Channel) -> None:
    run = Run(Path(sys.argv[1]))
    with loading_libraries():
        from topotext.engine.inference.explainer import Explainer

        loaded = weights_stamp(run)
        explainer = Explainer.load(run)
        explainer.explain(Question("ready when you are"), effects=False)  # The first pass is slow.
    channel.send(Ready(explainer.predictor.preparation.as_values()))
    while True:
        try:
            question = channel.receive(Question, newest=True)
            if (stamp := weights_stamp(run)) not in (loaded, None):
                explainer, loaded = Explainer.load(run), stamp
            explanation = explainer.explain(question, effects=False)
            channel.send(Answer(question, explanation, final=False))
            # Effects cost a pass for each piece, so they wait for a pause and give way to a newer question.
            paused = question.effects and not channel.has_request(_TYPING_PAUSE)
            if paused and explainer.add_effects(explanation, channel.has_request):
                channel.send(Answer(question, explanation, final=True))
        except Exception as error:
            channel.fail(error)


if __name__ == "__main__":
    run_worker(serve)
