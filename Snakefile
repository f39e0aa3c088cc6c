# The rules come with the installed package. To change what they do, edit params.yaml.
from polycue.assets import RULES


include: RULES


rule all:
    default_target: True
    input:
        RESULTS,
    localrule: True
