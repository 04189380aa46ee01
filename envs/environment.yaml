# From the project's root:  conda env create -f envs/environment.yaml
name: cosmoloom
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint pins.txt
      - ..
