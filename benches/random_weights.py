"""Gives a model random weights, for a host that has its shape and tokenizer but not its checkpoint.

python benches/random_weights.py FOLDER

FOLDER holds the model's JSON files and its template.
"""

import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM

if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(sys.argv[1]), dtype=torch.bfloat16)
    model.save_pretrained(sys.argv[1])
