title: "One tagger from partial knowledge"
description: >
  Huang et al. 2019, Tang et al. 2017 and what goes beyond them, on a sample or on public corpora.
  Set variables after the folder:
  `spacy project run all . --vars.dataset conll --vars.vectors en_core_web_lg`.

# `python -m spacy_partial_ner` is `partial-ner`, and `@FILE` stands for the arguments in FILE.
# scripts/score.py is `partial-ner evaluate`, with the results kept as a small metrics file.
# The steps down to evaluate-fast are the recipe to copy, and the others make docs/results.md
# from the files in scripts/studies/.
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
  # Run only those of a study's steps that hold this text, such as weak/names.
  only: ""
  # Repeat a study's steps although nothing changed. spaCy's --force does not reach them.
  force: false

  # Shorthands
  data: "corpus/${vars.dataset}"
  studies: "corpus/studies-${vars.dataset}"
  options: "options/${vars.dataset}"
  models: "training/${vars.dataset}"
  metrics: "metrics/${vars.dataset}"
  gpu: "--gpu-id=${vars.gpu_id}"
  machine: "'--vectors=${vars.vectors}' --gpu-id=${vars.gpu_id}"
  study: >-
    dataset=${vars.dataset} 'corpora=${vars.corpora}' 'vectors=${vars.vectors}'
    gpu_id=${vars.gpu_id} 'encoder=${vars.encoder}' 'stock=${vars.stock}' grid=${vars.grid}
    sizes=${vars.sizes} 'only=${vars.only}' force=${vars.force}

directories: ["assets", "corpus", "training", "metrics"]

workflows:
  all: [fetch, convert, train, evaluate, train-multitask, compare, train-teacher, teach]
  fast: [fetch, convert, train-fast, evaluate-fast]
  # The studies, by name
  add-type: [fetch, convert, train, extend-ours, prepare, extend-stock, report]
  best: [fetch, convert, train-best, evaluate-best, train, evaluate, context, ablate-best, report]
  link: [study-link, report]
  defaults: [fetch, convert, prepare, study-defaults, report]
  few: [study-few, report]
  loop: [prepare, study-loop, report]
  merge: [prepare, study-merge, report]
  nite: [fetch, convert, train-teacher, teach, study-nite, prepare, teach-domains, report]
  noisy: [study-noisy, report]
  paper: [fetch, convert, train, train-multitask, study-paper, spacy-ner, report]
  weak: [prepare, study-weak, report]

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

  # The studies. These have no outputs, so they always run, and skip their own steps.

  - name: ablate-best
    help: "Separate what the thresholds, each member and a fast student give"
    script: ["python scripts/study.py best.ablate ${vars.study}"]
  - name: context
    help: "Decode whole documents with Unified-00, with and without context"
    script: ["python scripts/study.py best.decode_documents ${vars.study}"]
  - name: evaluate-best
    help: "Evaluate the ensemble on documents and on sentences"
    script: ["python scripts/study.py best.evaluate ${vars.study}"]
  - name: extend-ours
    help: "Add a type to a model of ours, and to spaCy's `ner` by fine-tuning"
    script: ["python scripts/study.py add_type ${vars.study}"]
  - name: extend-stock
    help: "Add diseases to the pipeline `stock`"
    script: ["python scripts/study.py add_type.extend_stock ${vars.study}"]
  - name: spacy-ner
    help: "Train spaCy's `ner` on the naive merge, and on each corpus"
    script: ["python scripts/study.py paper.train_ner ${vars.study}"]
  - name: study-link
    help: "Link diseases to MEDIC, which is in the folder `corpora`"
    script: ["python scripts/study.py link ${vars.study}"]
  - name: study-loop
    help: "Measure `suggest` and `review`"
    script: ["python scripts/study.py loop ${vars.study}"]
  - name: study-defaults
    help: "Train with the defaults on corpora of one type each, and test in capitals"
    script: ["python scripts/study.py defaults ${vars.study}"]
  - name: study-few
    help: "Learn from a few records, a short list and raw text, beside the simple ways"
    script: ["python scripts/study.py few ${vars.study}"]
  - name: study-merge
    help: "Chain, merge and distil a chemical and a disease model"
    script: ["python scripts/study.py merge ${vars.study}"]
  - name: study-nite
    help: "Teach with each selection rule, and with MEDIC behind the teacher"
    script: ["python scripts/study.py nite ${vars.study}"]
  - name: study-noisy
    help: "Learn from teachers that are wrong, and from a crowd"
    script: ["python scripts/study.py noisy ${vars.study}"]
  - name: study-paper
    help: "Huang et al.'s tables 2 and 6, curves and discounts"
    script: ["python scripts/study.py paper ${vars.study}"]
  - name: study-weak
    help: "Learn from incomplete corpora, name lists and subtypes"
    script: ["python scripts/study.py weak ${vars.study}"]
  - name: teach-domains
    help: "Teach students at home and in a new domain"
    script: ["python scripts/study.py nite.domains ${vars.study}"]
  - name: train-best
    help: "Fine-tune `encoder`, train a BiLSTM, and join the two"
    script: ["python scripts/study.py best.train ${vars.study}"]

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
