#!/usr/bin/env bash
# The studies behind docs/results.md: benchmarks/measure.sh [STUDY]...
# Each resumes where it stopped, and writes benchmarks/results/STUDY.json. DATA is a folder of NAME.csv files;
# without it the catalogue's copies are downloaded, and Ohsumed, which is not in the catalogue, cannot be measured.
set -euo pipefail
cd "$(dirname "$0")/.."

data() { for name; do echo "${DATA:+$DATA/}$name${DATA:+.csv}"; done; }
variants() { for name; do echo --variant "benchmarks/variants/$name.toml"; done; }
bench() {
    topotext bench "$@" --name "$study" --json > "benchmarks/results/.$study"
    mv "benchmarks/results/.$study" "benchmarks/results/$study.json"
}

four=$(data twitter mr snippets stackoverflow)
five="$four $(data twitter_no_emoticons)"
few="--shots 20 --set test_rows=3000"
pool="--hide-labels 3000 --set refit=true"
paper="$few --preset paper --seeds 0 --set eta=0.5"
corpus="$(data ohsumed) --seeds 0 --set quantize=true"

for study in ${@:-$(sed -n 's/^    \([a-z-]*\)) .*/\1/p' "benchmarks/$(basename "$0")")}; do
    case $study in
    fast) bench $five $few $pool --seeds 0-9 --models cscn,encoder,tfidf $(variants regression) ;;
    branches) bench $five $few $pool --models scn $(variants transformer-alone twenty-labels-alone) ;;
    accurate) bench $five $few $pool --models cscn --preset accurate ;;
    five-shots) bench $five $pool --shots 5 --set test_rows=3000 --models cscn $(variants regression) ;;
    all-labels) bench $five --seeds 0 --set refit=false --models cscn $(variants regression) ;;
    clinc) bench $(data clinc150) --shots 10 --seeds 0 --set refit=true --models cscn $(variants regression) ;;
    ablations) bench $four $few --set refit=false --models cscn,scn $(variants words-only no-triangles window-3 \
        no-word-order no-contrast transformer-alone sum-for-gru scn-with-sum separate-losses contextual-words) ;;
    eta) bench $four $few --set refit=false --sweep eta=0.1,0.5,1 ;;
    paper-two-labels) bench $(data twitter mr) $paper --models cscn ;;
    paper-many-labels) bench $(data snippets stackoverflow) $paper --set epochs=30 --models cscn ;;
    bert) bench $(data mr snippets) $paper --set epochs=30 $(variants transformer-alone) ;;
    corpus) bench $corpus --models gowtopgcn,encoder,tfidf ;;
    corpus-share) bench $corpus --models gowtopgcn --sweep train_share=0.1,0.25,0.5 ;;
    corpus-layers) bench $corpus --models gowtopgcn --sweep layers=1,3 ;;
    corpus-width) bench $corpus --models gowtopgcn --sweep width=32,256 ;;
    *) echo "There is no study $study." >&2 && exit 2 ;;
    esac
done
