"""The stages of INJW and of both papers' baselines, which `methods/_baselines.py` joins up."""
