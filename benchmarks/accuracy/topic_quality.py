"""A run's topics beside scikit-learn's LDA, with the same training texts, vocabulary and number of topics.

    python -m benchmarks.accuracy.topic_quality RUN

Coherence is the mean NPMI of each topic's ten likeliest words over the training texts. Diversity is the share of all
those words that are different.
"""

import argparse
import statistics
import time

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

from topotext.engine.models.gowtopgcn.topic_summary import coherence, top_words
from topotext.engine.runs import weights
from topotext.engine.runs.store import find_run
from topotext.engine.topology.corpus_graph import word_counts
from topotext.engine.topology.vocabulary import Vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--iterations", type=int, default=20, help="LDA's passes over the texts.")
    arguments = parser.parse_args()
    run = find_run(arguments.run, needs_weights=True)
    settings, topics = run.settings(), run.topics()
    if not topics:
        parser.error("that run has no topics")
    values = weights.read_model(run)[0].values
    vocabulary = Vocabulary(values["stems"], values["forms"], settings.language)
    counts = word_counts(
        vocabulary.documents([row.text for row in run.rows() if row.split == "train"]), len(vocabulary)
    )

    began = time.process_time()
    lda = LatentDirichletAllocation(len(topics), max_iter=arguments.iterations, random_state=settings.seed).fit(counts)
    print(f"{len(topics)} topics; LDA took {time.process_time() - began:.0f} CPU seconds.")
    own = np.array([[vocabulary.forms.index(word) for word in topic.words] for topic in topics])
    for name, tops in ((settings.model, own), ("LDA", top_words(lda.components_))):
        scores = [coherence(counts, words) for words in tops]
        print(f"\n{name}: coherence {statistics.mean(scores):.3f}, diversity {len(np.unique(tops)) / tops.size:.1%}")
        for score, words in zip(scores, tops, strict=True):
            print(f"{score:6.2f} ", *(vocabulary.forms[word] for word in words))


if __name__ == "__main__":
    main()
