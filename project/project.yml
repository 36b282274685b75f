title: "One tagger from partial knowledge"
description: >
  Huang et al. 2019, Tang et al. 2017 and what goes beyond them, on a sample or on public corpora.
  Set variables after the folder:
  `spacy project run all . --vars.dataset conll --vars.vectors en_core_web_lg`.

# `python -m spacy_partial_ner` is `partial-ner`, and `@FILE` stands for the arguments in FILE.
# scripts/score.py is `partial-ner evaluate`, with the results kept as a small metrics file.
# The steps down to evaluate-fast are the recipe to copy, and the others make docs/results.md.
# To use your own corpora, add a set to corpora.yml and a folder of the same name to options/.

vars:
  # sample, conll or biomed. CoNLL-2003's text is Reuters', and is for research use only.
  dataset: "sample"
  # A local folder laid out as in manifest.tsv, in place of the download.
  corpora: ""
  # BC5CDR's own CDR_TestSet.PubTator.txt, in place of the copy that manifest.tsv pins.
  abstracts: ""
  # A pipeline with word vectors, by name or folder.
  vectors: ""
  gpu_id: -1
  encoder: "google-bert/bert-base-uncased"
  # The pipeline that add-type extends.
  stock: "en_core_web_sm"
  # The paper's grid is 0,0.2,0.4,0.6,0.8,1.
  grid: "0,0.4,1"
  sizes: "50,100,250,500"

  # Shorthands
  data: "corpus/${vars.dataset}"
  studies: "corpus/studies-${vars.dataset}"
  options: "options/${vars.dataset}"
  models: "training/${vars.dataset}"
  metrics: "metrics/${vars.dataset}"
  gpu: "--gpu-id=${vars.gpu_id}"
  machine: "'--vectors=${vars.vectors}' --gpu-id=${vars.gpu_id}"

directories: ["assets", "corpus", "training", "metrics"]

workflows:
  all: [fetch, convert, train, evaluate, train-multitask, compare, train-teacher, teach]
  fast: [fetch, convert, train-fast, evaluate-fast]
  paper:
    [fetch, convert, train, train-multitask, train-01, train-11, table2, table6, curves, sweep,
     spacy-ner, report]
  best:
    [fetch, convert, train-transformer, train-best, evaluate-best, train, evaluate, context,
     ablate-best, report]
  nite:
    [fetch, convert, train-teacher, teach, ablate, prepare, train-disease, teach-home, teach-new,
     teach-scratch, select-home, select-new, report]
  merge: [prepare, train-chemical, train-disease, chain, merge-models, teach-merged, report]
  add-type:
    [fetch, convert, extend-ours, prepare, tag-stock, extend-stock, absorb-stock, train-alone, report]
  weak:
    [prepare, weak-30, weak-30-as-o, weak-half, weak-half-as-o, weak-1000, weak-1000-as-o,
     weak-list, weak-list-as-o, weak-names, weak-both-lists, weak-lists-and-corpora, weak-fine,
     weak-subtypes, report]
  loop: [prepare, simulate-labelling, find-errors, report]

commands:
  - name: fetch
    help: "Download and verify the corpora, or copy them from `corpora`"
    script:
      - >-
        python scripts/fetch.py ${vars.dataset} "--corpora=${vars.corpora}"
        "--abstracts=${vars.abstracts}"
    no_skip: true

  - name: convert
    help: "Convert the files that corpora.yml lists"
    script:
      - python scripts/convert.py ${vars.dataset}
    deps: ["corpora.yml", "assets", "sample", "scripts/convert.py"]
    outputs: ["${vars.data}"]

  - name: train
    help: "Train Unified-00"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args --preset paper ${vars.machine} -o ${vars.models}/unified-00
    deps: &training-data
      - ${vars.data}/train
      - ${vars.data}/dev
      - ${vars.options}/corpora.args
      - ${vars.options}/settings.args
    outputs: ["${vars.models}/unified-00/model-best"]

  - name: evaluate
    help: "Evaluate Unified-00 globally and locally"
    script:
      - >-
        python scripts/score.py ${vars.metrics}/unified-00/test.json ${vars.models}/unified-00
        ${vars.data}/test --restrict ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/unified-00/local.json ${vars.models}/unified-00
        ${vars.data}/local --restrict ${vars.gpu}
    deps: ["${vars.models}/unified-00/model-best", "${vars.data}/test", "${vars.data}/local"]
    outputs: ["${vars.metrics}/unified-00/test.json", "${vars.metrics}/unified-00/local.json"]

  - name: train-multitask
    help: "Train the multi-task baseline"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args --preset multitask ${vars.machine}
        -o ${vars.models}/multitask
    deps: *training-data
    outputs: ["${vars.models}/multitask/model-best"]

  - name: compare
    help: "Compare the two, with significance tests and the sentences in dispute"
    script:
      - >-
        python -m spacy_partial_ner compare ${vars.models}/unified-00 ${vars.models}/multitask
        @${vars.options}/tests.args --restrict --json ${vars.metrics}/comparison.json
        --html ${vars.metrics}/comparison.html
    deps:
      - ${vars.models}/unified-00/model-best
      - ${vars.models}/multitask/model-best
      - ${vars.data}/test
      - ${vars.options}/tests.args
    outputs: ["${vars.metrics}/comparison.json", "${vars.metrics}/comparison.html"]

  - name: train-fast
    help: "Train the fast preset"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args --preset fast ${vars.machine} -o ${vars.models}/fast
    deps: *training-data
    outputs: ["${vars.models}/fast/model-best"]

  - name: evaluate-fast
    help: "Evaluate it globally and locally"
    script:
      - >-
        python scripts/score.py ${vars.metrics}/fast/test.json ${vars.models}/fast ${vars.data}/test
        --restrict ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/fast/local.json ${vars.models}/fast
        ${vars.data}/local --restrict ${vars.gpu}
    deps: ["${vars.models}/fast/model-best", "${vars.data}/test", "${vars.data}/local"]
    outputs: ["${vars.metrics}/fast/test.json", "${vars.metrics}/fast/local.json"]

  # The rest of Huang et al.'s comparison

  - name: train-01
    help: "Train Unified-01, which is the naive merge"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args --preset paper --components.unified_ner.gold_discount 0.0
        --components.unified_ner.partition_discount 1.0 ${vars.machine} -o ${vars.models}/unified-01
    deps: *training-data
    outputs: ["${vars.models}/unified-01/model-best"]

  - name: train-11
    help: "Train Unified-11"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args --preset paper --components.unified_ner.gold_discount 1.0
        --components.unified_ner.partition_discount 1.0 ${vars.machine} -o ${vars.models}/unified-11
    deps: *training-data
    outputs: ["${vars.models}/unified-11/model-best"]

  - name: table2
    help: "Evaluate the four models globally, training any further seeds"
    script:
      - python scripts/paper.py table2 ${vars.dataset} ${vars.machine}
    deps:
      - ${vars.models}/multitask/model-best
      - ${vars.models}/unified-01/model-best
      - ${vars.models}/unified-11/model-best
      - ${vars.models}/unified-00/model-best
      - ${vars.data}/test
      - scripts/paper.py
    outputs: ["${vars.metrics}/table2"]

  - name: table6
    help: "Evaluate them locally, beside single-task models"
    script:
      - python scripts/paper.py table6 ${vars.dataset} ${vars.machine}
    deps:
      - ${vars.models}/multitask/model-best
      - ${vars.models}/unified-01/model-best
      - ${vars.models}/unified-11/model-best
      - ${vars.models}/unified-00/model-best
      - ${vars.data}/local
      - scripts/paper.py
    outputs: ["${vars.metrics}/table6"]

  - name: curves
    help: "Fine-tune them on a few fully labelled sentences"
    script:
      - python scripts/curves.py ${vars.dataset} --sizes ${vars.sizes} ${vars.machine}
    deps:
      - ${vars.models}/multitask/model-best
      - ${vars.models}/unified-01/model-best
      - ${vars.models}/unified-11/model-best
      - ${vars.models}/unified-00/model-best
      - ${vars.data}/adapt
      - ${vars.data}/test
      - scripts/curves.py
    outputs: ["${vars.metrics}/curves"]

  - name: sweep
    help: "Train with each pair of discounts on the grid"
    script:
      - python scripts/paper.py sweep ${vars.dataset} --grid ${vars.grid} ${vars.machine}
    deps:
      - ${vars.models}/unified-01/model-best
      - ${vars.models}/unified-11/model-best
      - ${vars.models}/unified-00/model-best
      - ${vars.data}/test
      - scripts/paper.py
    outputs: ["${vars.metrics}/sweep"]

  - name: spacy-ner
    help: "Train spaCy's `ner` on the naive merge, and on each corpus"
    script:
      - python scripts/paper.py spacy-ner ${vars.dataset} ${vars.machine}
    deps:
      - ${vars.data}/train
      - ${vars.data}/dev
      - ${vars.options}/corpora.args
      - ${vars.options}/settings.args
      - ${vars.data}/test
      - configs/spacy-ner.cfg
      - scripts/paper.py
    outputs: ["${vars.metrics}/spacy-ner"]

  # Beyond the paper

  - name: context
    help: "Decode whole documents with Unified-00, with and without context"
    script:
      - >-
        python scripts/score.py ${vars.metrics}/context/viterbi.json ${vars.models}/unified-00
        ${vars.data}/raw --no-context ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/context/threshold.json ${vars.models}/unified-00
        ${vars.data}/raw --no-context --threshold 0.3 ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/context/context.json ${vars.models}/unified-00
        ${vars.data}/raw --context ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/context/both.json ${vars.models}/unified-00
        ${vars.data}/raw --context --threshold 0.3 ${vars.gpu}
    deps: ["${vars.models}/unified-00/model-best", "${vars.data}/raw"]
    outputs: ["${vars.metrics}/context"]

  - name: train-transformer
    help: "Fine-tune `encoder` (needs the transformers extra)"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args @${vars.options}/transformer.args --preset transformer
        "--encoder=${vars.encoder}" ${vars.gpu} -o ${vars.models}/transformer
    deps:
      - ${vars.data}/train
      - ${vars.data}/dev
      - ${vars.options}/corpora.args
      - ${vars.options}/settings.args
      - ${vars.options}/transformer.args
    outputs: ["${vars.models}/transformer/model-best"]

  - name: train-best
    help: "Train a BiLSTM, and join it with the transformer"
    script:
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args @${vars.options}/bilstm.args
        --ensemble ${vars.models}/transformer ${vars.machine} -o ${vars.models}/best
    deps:
      - ${vars.data}/train
      - ${vars.data}/dev
      - ${vars.options}/corpora.args
      - ${vars.options}/settings.args
      - ${vars.options}/bilstm.args
      - ${vars.models}/transformer/model-best
    outputs: ["${vars.models}/best/model-best"]

  - name: evaluate-best
    help: "Evaluate the ensemble on documents, with and without context, and on sentences"
    script:
      - >-
        python scripts/score.py ${vars.metrics}/best/context.json ${vars.models}/best
        ${vars.data}/documents --context --restrict "--encoder=${vars.encoder}" ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/best/no-context.json ${vars.models}/best
        ${vars.data}/documents --no-context --restrict "--encoder=${vars.encoder}" ${vars.gpu}
      - >-
        python scripts/score.py ${vars.metrics}/ablation/ensemble.json ${vars.models}/best
        ${vars.data}/test --no-context --restrict "--encoder=${vars.encoder}" ${vars.gpu}
    deps: ["${vars.models}/best/model-best", "${vars.data}/documents", "${vars.data}/test"]
    outputs: ["${vars.metrics}/best", "${vars.metrics}/ablation/ensemble.json"]

  - name: ablate-best
    help: "Separate what the thresholds, each member and a fast student give"
    script:
      - >-
        python scripts/score.py ${vars.metrics}/ablation/transformer.json ${vars.models}/transformer
        ${vars.data}/test --no-context --restrict "--encoder=${vars.encoder}" ${vars.gpu}
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args --preset paper --tune-thresholds ${vars.machine}
        -o ${vars.models}/thresholds
      - >-
        python scripts/score.py ${vars.metrics}/ablation/thresholds.json ${vars.models}/thresholds
        ${vars.data}/test --no-context --restrict ${vars.gpu}
      - >-
        python -m spacy_partial_ner train @${vars.options}/corpora.args
        @${vars.options}/settings.args @${vars.options}/bilstm.args ${vars.machine}
        -o ${vars.models}/bilstm
      - >-
        python scripts/score.py ${vars.metrics}/ablation/bilstm.json ${vars.models}/bilstm
        ${vars.data}/test --no-context --restrict ${vars.gpu}
      - >-
        python -m spacy_partial_ner distill --teacher ${vars.models}/transformer
        --text ${vars.data}/train --dev ${vars.data}/dev @${vars.options}/settings.args
        --preset fast --components.unified_ner.gold_discount 0.0
        --components.unified_ner.partition_discount 0.0 ${vars.machine} -o ${vars.models}/student
      - >-
        python scripts/score.py ${vars.metrics}/ablation/student.json ${vars.models}/student
        ${vars.data}/test --no-context --restrict "--encoder=${vars.encoder}" ${vars.gpu}
    deps:
      - ${vars.data}/train
      - ${vars.data}/dev
      - ${vars.options}/corpora.args
      - ${vars.options}/settings.args
      - ${vars.options}/bilstm.args
      - ${vars.models}/transformer/model-best
      - ${vars.data}/test
    outputs:
      - ${vars.metrics}/ablation/transformer.json
      - ${vars.metrics}/ablation/thresholds.json
      - ${vars.metrics}/ablation/bilstm.json
      - ${vars.metrics}/ablation/student.json

  # Tang et al.'s experiment

  - name: train-teacher
    help: "Train a teacher of one type"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.data}/teacher/train.spacy
        --dev ${vars.data}/teacher/dev.spacy @${vars.options}/settings.args
        @${vars.options}/teacher.args --preset paper ${vars.machine} -o ${vars.models}/nite-teacher
      - >-
        python scripts/score.py ${vars.metrics}/nite/teacher.json ${vars.models}/nite-teacher
        ${vars.data}/teacher/judged ${vars.gpu}
    deps: ["${vars.data}/teacher", "${vars.options}/settings.args", "${vars.options}/teacher.args"]
    outputs: ["${vars.models}/nite-teacher/model-best", "${vars.metrics}/nite/teacher.json"]

  - name: teach
    help: "Train a NITE student on the teacher's view of other text"
    script:
      - >-
        python -m spacy_partial_ner distill --teacher ${vars.models}/nite-teacher
        --text ${vars.data}/text --dev ${vars.data}/teacher/dev.spacy @${vars.options}/settings.args
        @${vars.options}/student.args --preset nite ${vars.machine} -o ${vars.models}/nite-student
      - >-
        python scripts/score.py ${vars.metrics}/nite/clean-none.json ${vars.models}/nite-student
        ${vars.data}/teacher/judged ${vars.gpu}
    deps:
      - ${vars.models}/nite-teacher/model-best
      - ${vars.data}/teacher
      - ${vars.data}/text
      - ${vars.options}/settings.args
      - ${vars.options}/student.args
    outputs: ["${vars.models}/nite-student/model-best", "${vars.metrics}/nite/clean-none.json"]

  - name: ablate
    help: "Teach with each selection rule, on clean and corrupted labels"
    script:
      - python scripts/selection.py ablate ${vars.dataset} ${vars.machine}
    deps:
      - ${vars.models}/nite-teacher/model-best
      - ${vars.data}/teacher
      - ${vars.data}/text
      - ${vars.options}/settings.args
      - ${vars.options}/student.args
      - scripts/selection.py
    outputs: ["${vars.metrics}/nite-ablation"]

  # The studies, whose corpora are the same for conll and biomed

  - name: prepare
    help: "Fetch and convert the studies' corpora, and derive the weaker ones"
    script:
      - >-
        python scripts/fetch.py studies-${vars.dataset} "--corpora=${vars.corpora}"
        "--abstracts=${vars.abstracts}"
      - python scripts/convert.py studies-${vars.dataset}
      - python scripts/derive.py ${vars.studies}
    deps: ["corpora.yml", "assets", "sample", "scripts/convert.py", "scripts/derive.py"]
    outputs: ["${vars.studies}"]

  # Teaching at home and in a new domain, and merging

  - name: train-disease
    help: "Train a disease model"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/disease/train.spacy
        --dev ${vars.studies}/disease/dev.spacy --preset fast ${vars.machine}
        -o ${vars.models}/teaching/disease
      - >-
        python scripts/score.py ${vars.metrics}/teaching/disease.json
        ${vars.models}/teaching/disease ${vars.studies}/diseases ${vars.gpu}
    deps: ["${vars.studies}/disease", "${vars.studies}/diseases"]
    outputs: ["${vars.models}/teaching/disease/model-best", "${vars.metrics}/teaching/disease.json"]

  - name: teach-home
    help: "Teach a student over the teacher's own training text"
    script:
      - >-
        python -m spacy_partial_ner distill --teacher ${vars.models}/teaching/disease
        --text ${vars.studies}/home-text.jsonl ${vars.gpu} -o ${vars.models}/teaching/home
      - >-
        python scripts/score.py ${vars.metrics}/teaching/home.json ${vars.models}/teaching/home
        ${vars.studies}/diseases ${vars.gpu}
    deps:
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/home-text.jsonl
      - ${vars.studies}/diseases
    outputs: ["${vars.models}/teaching/home/model-best", "${vars.metrics}/teaching/home.json"]

  - name: teach-new
    help: "Teach a student over text from a new domain"
    script:
      - >-
        python -m spacy_partial_ner distill --teacher ${vars.models}/teaching/disease
        --text ${vars.studies}/new-text.jsonl ${vars.gpu} -o ${vars.models}/teaching/new
      - >-
        python scripts/score.py ${vars.metrics}/teaching/new.json ${vars.models}/teaching/new
        ${vars.studies}/diseases ${vars.gpu}
    deps:
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/diseases
    outputs: ["${vars.models}/teaching/new/model-best", "${vars.metrics}/teaching/new.json"]

  - name: teach-scratch
    help: "The same, without the teacher's weights to start from"
    script:
      - >-
        python -m spacy_partial_ner distill --teacher ${vars.models}/teaching/disease
        --text ${vars.studies}/new-text.jsonl --from-scratch --preset fast ${vars.machine}
        -o ${vars.models}/teaching/scratch
      - >-
        python scripts/score.py ${vars.metrics}/teaching/scratch.json
        ${vars.models}/teaching/scratch ${vars.studies}/diseases ${vars.gpu}
    deps:
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/diseases
    outputs: ["${vars.models}/teaching/scratch/model-best", "${vars.metrics}/teaching/scratch.json"]

  - name: select-home
    help: "Repeat teach-home with each selection rule"
    script:
      - python scripts/selection.py study ${vars.dataset} home ${vars.gpu}
    deps:
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/home-text.jsonl
      - ${vars.studies}/diseases
      - scripts/selection.py
    outputs:
      - ${vars.metrics}/teaching/home-printed.json
      - ${vars.metrics}/teaching/home-stratified.json

  - name: select-new
    help: "Repeat teach-new with each selection rule"
    script:
      - python scripts/selection.py study ${vars.dataset} new ${vars.gpu}
    deps:
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/diseases
      - scripts/selection.py
    outputs:
      - ${vars.metrics}/teaching/new-printed.json
      - ${vars.metrics}/teaching/new-stratified.json

  - name: train-chemical
    help: "Train a chemical model"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/chemical/train.tsv
        --dev ${vars.studies}/chemical/dev.tsv --corpora.dev.limit 2000 --epochs 5 --preset fast
        ${vars.machine} -o ${vars.models}/merge/chemical
    deps: ["${vars.studies}/chemical"]
    outputs: ["${vars.models}/merge/chemical/model-best"]

  - name: chain
    help: "Put the two models in one pipeline, in either order"
    script:
      - >-
        python scripts/baselines.py chain ${vars.models}/merge/chemical
        ${vars.models}/teaching/disease ${vars.models}/merge/chemical-first
      - >-
        python scripts/score.py ${vars.metrics}/merge/chemical-first.json
        ${vars.models}/merge/chemical-first ${vars.studies}/new-domain/test.spacy ${vars.gpu}
      - >-
        python scripts/baselines.py chain ${vars.models}/teaching/disease
        ${vars.models}/merge/chemical ${vars.models}/merge/disease-first
      - >-
        python scripts/score.py ${vars.metrics}/merge/disease-first.json
        ${vars.models}/merge/disease-first ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.models}/merge/chemical/model-best
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/new-domain/test.spacy
      - scripts/baselines.py
    outputs:
      - ${vars.metrics}/merge/chemical-first.json
      - ${vars.metrics}/merge/disease-first.json

  - name: merge-models
    help: "Merge them, with no text and no training"
    script:
      - >-
        python -m spacy_partial_ner merge ${vars.models}/merge/chemical
        ${vars.models}/teaching/disease -o ${vars.models}/merge/merged
      - >-
        python scripts/score.py ${vars.metrics}/merge/merged.json ${vars.models}/merge/merged
        ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.models}/merge/chemical/model-best
      - ${vars.models}/teaching/disease/model-best
      - ${vars.studies}/new-domain/test.spacy
    outputs: ["${vars.models}/merge/merged/model-best", "${vars.metrics}/merge/merged.json"]

  - name: teach-merged
    help: "Distil the merged pipeline into one model"
    script:
      - >-
        python -m spacy_partial_ner distill --teacher ${vars.models}/merge/merged
        --text ${vars.studies}/new-text.jsonl ${vars.gpu} -o ${vars.models}/merge/student
      - >-
        python scripts/score.py ${vars.metrics}/merge/student.json ${vars.models}/merge/student
        ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.models}/merge/merged/model-best
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/new-domain/test.spacy
    outputs: ["${vars.models}/merge/student/model-best", "${vars.metrics}/merge/student.json"]

  # Adding a type

  - name: extend-ours
    help: "Add a type to a model of ours, and to spaCy's `ner` by fine-tuning"
    script:
      - python scripts/add_type.py ${vars.dataset} ${vars.machine}
    deps:
      - ${vars.data}/train
      - ${vars.data}/dev
      - ${vars.data}/test
      - ${vars.data}/adapt
      - ${vars.options}/settings.args
      - configs/spacy-ner.cfg
      - scripts/add_type.py
    outputs: ["${vars.metrics}/add-type"]

  - name: tag-stock
    help: "Tag news with the pipeline `stock`, as the standard for agreement"
    script:
      - >-
        python -m spacy_partial_ner tag "${vars.stock}" ${vars.studies}/news/test.conll
        -o ${vars.models}/stock/agreement.spacy
    deps: ["${vars.studies}/news"]
    outputs: ["${vars.models}/stock/agreement.spacy"]

  - name: extend-stock
    help: "Add diseases to it, beside its own `ner`"
    script:
      - >-
        python -m spacy_partial_ner extend "${vars.stock}" ${vars.studies}/disease/train.spacy
        --dev ${vars.studies}/disease/dev.spacy ${vars.gpu} -o ${vars.models}/stock/extended
      - >-
        python scripts/score.py ${vars.metrics}/stock/extended.json ${vars.models}/stock/extended
        ${vars.studies}/diseases/home-test.spacy ${vars.models}/stock/agreement.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/disease
      - ${vars.studies}/diseases/home-test.spacy
      - ${vars.models}/stock/agreement.spacy
    outputs: ["${vars.models}/stock/extended/model-best", "${vars.metrics}/stock/extended.json"]

  - name: absorb-stock
    help: "Add them in one model that learns the old types again"
    script:
      - >-
        python -m spacy_partial_ner extend "${vars.stock}" ${vars.studies}/disease/train.spacy
        --dev ${vars.studies}/disease/dev.spacy --absorb --text ${vars.studies}/news/train.conll
        ${vars.gpu} -o ${vars.models}/stock/absorbed
      - >-
        python scripts/score.py ${vars.metrics}/stock/absorbed.json ${vars.models}/stock/absorbed
        ${vars.studies}/diseases/home-test.spacy ${vars.models}/stock/agreement.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/disease
      - ${vars.studies}/news
      - ${vars.studies}/diseases/home-test.spacy
      - ${vars.models}/stock/agreement.spacy
    outputs: ["${vars.models}/stock/absorbed/model-best", "${vars.metrics}/stock/absorbed.json"]

  - name: train-alone
    help: "Train on the diseases alone, with no vectors, as that pipeline has none"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/disease/train.spacy
        --dev ${vars.studies}/disease/dev.spacy ${vars.gpu} -o ${vars.models}/stock/alone
      - >-
        python scripts/score.py ${vars.metrics}/stock/alone.json ${vars.models}/stock/alone
        ${vars.studies}/diseases/home-test.spacy ${vars.gpu}
    deps: ["${vars.studies}/disease", "${vars.studies}/diseases/home-test.spacy"]
    outputs: ["${vars.models}/stock/alone/model-best", "${vars.metrics}/stock/alone.json"]

  # Weak supervision. No run sees fully labelled dev data.

  - name: weak-30
    help: "Learn from a random 30% of the mentions"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/random-30/train.spacy
        --dev ${vars.studies}/random-30/dev.spacy --incomplete random-30 --preset fast
        ${vars.machine} -o ${vars.models}/weak/30
      - >-
        python scripts/score.py ${vars.metrics}/weak/30.json ${vars.models}/weak/30
        ${vars.studies}/news/test.conll ${vars.gpu}
    deps: ["${vars.studies}/random-30", "${vars.studies}/news/test.conll"]
    outputs: ["${vars.models}/weak/30/model-best", "${vars.metrics}/weak/30.json"]

  - name: weak-30-as-o
    help: "The same, taking what is unmarked as O"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/random-30/train.spacy
        --dev ${vars.studies}/random-30/dev.spacy --preset fast ${vars.machine}
        -o ${vars.models}/weak/30-as-o
      - >-
        python scripts/score.py ${vars.metrics}/weak/30-as-o.json
        ${vars.models}/weak/30-as-o ${vars.studies}/news/test.conll ${vars.gpu}
    deps: ["${vars.studies}/random-30", "${vars.studies}/news/test.conll"]
    outputs: ["${vars.models}/weak/30-as-o/model-best", "${vars.metrics}/weak/30-as-o.json"]

  - name: weak-half
    help: "Learn from half of the names"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/half-the-names.spacy
        --incomplete half-the-names --preset fast ${vars.machine} -o ${vars.models}/weak/half
      - >-
        python scripts/score.py ${vars.metrics}/weak/half.json ${vars.models}/weak/half
        ${vars.studies}/news/test.conll ${vars.gpu}
    deps: ["${vars.studies}/half-the-names.spacy", "${vars.studies}/news/test.conll"]
    outputs: ["${vars.models}/weak/half/model-best", "${vars.metrics}/weak/half.json"]

  - name: weak-half-as-o
    help: "The same, taking what is unmarked as O"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/half-the-names.spacy --preset fast
        ${vars.machine} -o ${vars.models}/weak/half-as-o
      - >-
        python scripts/score.py ${vars.metrics}/weak/half-as-o.json
        ${vars.models}/weak/half-as-o ${vars.studies}/news/test.conll ${vars.gpu}
    deps: ["${vars.studies}/half-the-names.spacy", "${vars.studies}/news/test.conll"]
    outputs: ["${vars.models}/weak/half-as-o/model-best", "${vars.metrics}/weak/half-as-o.json"]

  - name: weak-1000
    help: "Learn from 1,000 mentions, given their share"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/1000-mentions.spacy
        --incomplete 1000-mentions=0.043 --preset fast ${vars.machine} -o ${vars.models}/weak/1000
      - >-
        python scripts/score.py ${vars.metrics}/weak/1000.json ${vars.models}/weak/1000
        ${vars.studies}/news/test.conll ${vars.gpu}
    deps: ["${vars.studies}/1000-mentions.spacy", "${vars.studies}/news/test.conll"]
    outputs: ["${vars.models}/weak/1000/model-best", "${vars.metrics}/weak/1000.json"]

  - name: weak-1000-as-o
    help: "The same, taking what is unmarked as O"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/1000-mentions.spacy --preset fast
        ${vars.machine} -o ${vars.models}/weak/1000-as-o
      - >-
        python scripts/score.py ${vars.metrics}/weak/1000-as-o.json
        ${vars.models}/weak/1000-as-o ${vars.studies}/news/test.conll ${vars.gpu}
    deps: ["${vars.studies}/1000-mentions.spacy", "${vars.studies}/news/test.conll"]
    outputs: ["${vars.models}/weak/1000-as-o/model-best", "${vars.metrics}/weak/1000-as-o.json"]

  - name: weak-list
    help: "Match a name list, with no model"
    script:
      - python scripts/baselines.py ruler ${vars.studies}/names.tsv ${vars.models}/weak/list
      - >-
        python scripts/score.py ${vars.metrics}/weak/list.json ${vars.models}/weak/list
        ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/names.tsv
      - ${vars.studies}/new-domain/test.spacy
      - scripts/baselines.py
    outputs: ["${vars.models}/weak/list", "${vars.metrics}/weak/list.json"]

  - name: weak-list-as-o
    help: "Learn from its matches, taking the rest as O"
    script:
      - >-
        python -m spacy_partial_ner tag ${vars.models}/weak/list ${vars.studies}/new-text.jsonl
        -o ${vars.models}/weak/matches.jsonl
      - >-
        python -m spacy_partial_ner train ${vars.models}/weak/matches.jsonl --preset fast
        ${vars.machine} -o ${vars.models}/weak/list-as-o
      - >-
        python scripts/score.py ${vars.metrics}/weak/list-as-o.json
        ${vars.models}/weak/list-as-o ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.models}/weak/list
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/new-domain/test.spacy
    outputs: ["${vars.models}/weak/list-as-o/model-best", "${vars.metrics}/weak/list-as-o.json"]

  - name: weak-names
    help: "Learn from that list and unlabelled text"
    script:
      - >-
        python -m spacy_partial_ner train --names ${vars.studies}/names.tsv
        --text ${vars.studies}/new-text.jsonl --preset fast ${vars.machine}
        -o ${vars.models}/weak/names
      - >-
        python scripts/score.py ${vars.metrics}/weak/names.json ${vars.models}/weak/names
        ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/names.tsv
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/new-domain/test.spacy
    outputs: ["${vars.models}/weak/names/model-best", "${vars.metrics}/weak/names.json"]

  - name: weak-both-lists
    help: "Add a list of names with no type"
    script:
      - >-
        python -m spacy_partial_ner train --names ${vars.studies}/names.tsv
        --names ${vars.studies}/untyped-names.txt --text ${vars.studies}/new-text.jsonl
        --preset fast ${vars.machine} -o ${vars.models}/weak/both-lists
      - >-
        python scripts/score.py ${vars.metrics}/weak/both-lists.json ${vars.models}/weak/both-lists
        ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/names.tsv
      - ${vars.studies}/untyped-names.txt
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/new-domain/test.spacy
    outputs: ["${vars.models}/weak/both-lists/model-best", "${vars.metrics}/weak/both-lists.json"]

  - name: weak-lists-and-corpora
    help: "Add a chemical and a disease corpus"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/chemical/train.tsv
        ${vars.studies}/disease/train.spacy --balance --epochs 5 --names ${vars.studies}/names.tsv
        --names ${vars.studies}/untyped-names.txt --text ${vars.studies}/new-text.jsonl
        --preset fast ${vars.machine} -o ${vars.models}/weak/lists-and-corpora
      - >-
        python scripts/score.py ${vars.metrics}/weak/lists-and-corpora.json
        ${vars.models}/weak/lists-and-corpora ${vars.studies}/new-domain/test.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/chemical
      - ${vars.studies}/disease
      - ${vars.studies}/names.tsv
      - ${vars.studies}/untyped-names.txt
      - ${vars.studies}/new-text.jsonl
      - ${vars.studies}/new-domain/test.spacy
    outputs:
      - ${vars.models}/weak/lists-and-corpora/model-best
      - ${vars.metrics}/weak/lists-and-corpora.json

  - name: weak-fine
    help: "Learn subtypes from 30 abstracts"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/fine.spacy --preset fast ${vars.machine}
        -o ${vars.models}/weak/fine
      - >-
        python scripts/score.py ${vars.metrics}/weak/fine.json ${vars.models}/weak/fine
        ${vars.studies}/subtypes/test.spacy ${vars.gpu}
    deps: ["${vars.studies}/fine.spacy", "${vars.studies}/subtypes/test.spacy"]
    outputs: ["${vars.models}/weak/fine/model-best", "${vars.metrics}/weak/fine.json"]

  - name: weak-subtypes
    help: "Add the abstracts that say only Disease"
    script:
      - >-
        python -m spacy_partial_ner train ${vars.studies}/fine.spacy ${vars.studies}/coarse.spacy
        @${vars.options}/subtypes.args --preset fast ${vars.machine} -o ${vars.models}/weak/subtypes
      - >-
        python scripts/score.py ${vars.metrics}/weak/subtypes.json ${vars.models}/weak/subtypes
        ${vars.studies}/subtypes/test.spacy ${vars.gpu}
    deps:
      - ${vars.studies}/fine.spacy
      - ${vars.studies}/coarse.spacy
      - ${vars.options}/subtypes.args
      - ${vars.studies}/subtypes/test.spacy
    outputs: ["${vars.models}/weak/subtypes/model-best", "${vars.metrics}/weak/subtypes.json"]

  # Choosing what to label, and finding wrong labels

  - name: simulate-labelling
    help: "Label what `suggest` chooses, against a random choice"
    script:
      - >-
        python scripts/labelling.py simulate ${vars.studies}/news/train.conll
        ${vars.studies}/news/dev.conll ${vars.metrics}/loop/suggest.json
        @${vars.options}/labelling.args "--vectors=${vars.vectors}"
    deps: ["${vars.studies}/news", "${vars.options}/labelling.args", "scripts/labelling.py"]
    outputs: ["${vars.metrics}/loop/suggest.json"]

  - name: find-errors
    help: "Rank the test sentences by `review`, against a corrected copy"
    script:
      - >-
        python scripts/labelling.py review ${vars.studies}/news/train.conll
        ${vars.studies}/news/dev.conll ${vars.studies}/news/test.conll
        ${vars.metrics}/loop/review.json --corrected ${vars.studies}/corrected/test.spacy
        "--vectors=${vars.vectors}"
    deps: ["${vars.studies}/news", "${vars.studies}/corrected", "scripts/labelling.py"]
    outputs: ["${vars.metrics}/loop/review.json"]

  # Tables and charts

  - name: report
    help: "Write the metrics as tables and charts, in metrics/"
    script:
      - python scripts/report.py ${vars.dataset}
    no_skip: true

  - name: update-docs
    help: "Put the public corpora's tables and charts in the docs"
    script:
      - python scripts/report.py --docs
    no_skip: true
