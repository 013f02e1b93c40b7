#!/usr/bin/env bash
# The studies behind docs/results.md: benchmarks/accuracy/measure.sh [STUDY]...
# Each resumes where it stopped, and writes benchmarks/results/STUDY.json. DATA is a folder of NAME.csv files;
# without it the catalogue's copies are downloaded, and TREC and Banking77, which are not in it, cannot be measured.
set -euo pipefail
cd "$(dirname "$0")/../.."

data() { for name; do echo "${DATA:+$DATA/}$name${DATA:+.csv}"; done; }
variants() { for name; do echo --variant "benchmarks/accuracy/variants/$name.toml"; done; }
bench() {
    topotext bench "$@" --name "$study" --json > "benchmarks/results/.$study"
    mv "benchmarks/results/.$study" "benchmarks/results/$study.json"
}

suite() { python -m benchmarks.accuracy.suite "${DATA:?needs the folder of datasets}" "$@"; }

six=$(data trec mr snippets stackoverflow twitter_no_emoticons twitter)
intents=$(data banking77_10_shots clinc150_10_shots)
few="--shots 20 --set test_rows=3000"
unlabelled="--hide-labels 3000"

for study in ${@:-$(sed -n 's/^    \([a-z-]*\)) .*/\1/p' "benchmarks/accuracy/$(basename "$0")")}; do
    case $study in
    fast) bench $six $few $unlabelled --seeds 0-2 --models cscn ;;
    fast-intents) bench $intents --seeds 0 --models cscn ;;
    tuned) bench $(data trec mr snippets) $few $unlabelled --seeds 0 --models cscn --preset accurate ;;
    transformer-alone) bench $six $few $unlabelled --seeds 0-2 $(variants transformer-alone) ;;
    topology) bench $(data trec snippets) --shots 20 --set test_rows=1500 --seeds 0-2 --models cscn,scn --sweep max_dim=0,1,2 ;;
    suite) "$0" fast fast-intents baseline ablations unweighted && suite ;;
    baseline) # The default, for the tables that compare it with fewer parts and with twice the labels.
        suite real --only airline "00 random" default --name baseline
        for shots in 5 20; do suite uneven --only "60 $shots" default --name baseline; done
        suite doubled --name baseline ;;
    ablations)
        for setting in '"label_names": 0' '"mix": "transformer"' '"epochs": 0' '"balance": false' '"attention": false'; do
            name=ablation-$(echo "$setting" | cut -d '"' -f 2)
            suite real --only airline "100 random" default --set "{$setting}" --name "$name"
            suite uneven --only "60 5" default --set "{$setting}" --name "$name"
        done
        suite real --only airline "300 random" default --set '{"balance": false}' --name ablation-balance ;;
    unweighted) bench $(data trec) $few $unlabelled --seeds 0-2 --models cscn --set epochs=0 ;;
    *) echo "There is no study $study." >&2 && exit 2 ;;
    esac
done
