"""`topotext labels ask`: labels from a language model."""

from contextlib import closing
from typing import Annotated

from msgspec.structs import asdict
from typer import Option

from topotext.app.cli import options
from topotext.app.cli.consent import TeacherModel, Yes, confirm_sending
from topotext.app.cli.output import answer, say, warn
from topotext.app.cli.progress import asking_progress, reporting
from topotext.app.drawing.teacher import asked_sentence, failure_notes, plan_sentence
from topotext.engine import presets
from topotext.engine.labelling.editing import as_seen, settings_for
from topotext.engine.projects.names import read_names
from topotext.engine.settings import ReadOptions
from topotext.engine.teacher.address import CHAT, KEY_VARIABLE, SYSTEM_ONE, Address
from topotext.engine.teacher.asking import COUNT, EXAMPLES, Asking, Wanted
from topotext.engine.teacher.client import FEWEST_OPTIONS, MOST_OPTIONS, SECONDS, Teacher
from topotext.engine.wording import counted


@options.with_reading_flags
def ask(
    data: options.Data,
    teacher: Annotated[
        str, Option(metavar="URL", help=f"It ends in {CHAT} or {SYSTEM_ONE}. Any key is in {KEY_VARIABLE}.")
    ],
    teacher_model: TeacherModel,
    reading: ReadOptions,
    count: Annotated[
        int, Option("--count", "-n", min=1, metavar="N", help="How many texts, with those that have a saved answer.")
    ] = COUNT,
    label: options.Label = None,
    label_file: options.LabelFile = None,
    examples: Annotated[
        int, Option(min=0, max=50, metavar="N", help="How many labelled texts go with each.")
    ] = EXAMPLES,
    shortlist: Annotated[
        int, Option(min=FEWEST_OPTIONS, max=MOST_OPTIONS, metavar="N", help="The most labels in a request.")
    ] = MOST_OPTIONS,
    again: Annotated[
        bool, options.switch("--again", help="Ask anew where a saved answer is no label, or is older than the labels.")
    ] = False,
    parallel: Annotated[int, Option(min=1, max=64, metavar="N", help="How many requests at a time.")] = 1,
    timeout: Annotated[float, Option(min=0.01, max=3600, metavar="SECONDS", help="For each request.")] = SECONDS,
    encoder: options.Encoder = None,
    yes: Yes = False,
    json: options.Json = False,
) -> None:
    """Ask a language model about the texts most worth it. Its answers train, and never score or replace a label."""
    from topotext.engine.labelling.teacher_plan import plan_questions

    with closing(Teacher(Address.parse(teacher), teacher_model, timeout, most_options=shortlist)) as client:
        names = [*(label or ()), *(read_names(label_file) if label_file else ())]
        values = presets.as_values(settings_for(data, as_seen(data, reading))) | {"encoder": encoder, "label": names}
        with reporting() as report:
            plan = plan_questions(Wanted(values, client.model, client.address.protocol, count, examples, again), report)
        if plan.texts:
            confirm_sending(client.address, plan_sentence(plan, client), yes)
        asking, failure = Asking(plan, client), None
        try:
            with asking_progress(len(plan.texts)) as on_progress:
                asking.run(on_progress, parallel)
        except KeyboardInterrupt as interrupt:  # What was paid for is reported all the same.
            failure = interrupt
    done = asking.done
    answer(json, asdict(done) | {"agreement": done.agreement}, asked_sentence(done, client.model))
    warn(*failure_notes(done))
    if done.asked and client.most_options < len(plan.labels):
        say(f"Each text went with the {client.most_options} likeliest of the {len(plan.labels):,} labels.")
    if plan.outdated:
        outdated = counted(plan.outdated, "saved answer")
        say(f"{outdated} gave no label, or came before the labels last changed. --again asks about those texts anew.")
    if not plan.texts and done.cached >= count:
        say(f"-n counts the saved answers too. For more, give a number above {done.cached:,}.")
    if error := failure or asking.error:
        raise error
