import os

# As in a worker, whose products take other routes than those of several threads. Torch and NumPy
# read this when they are imported.
os.environ["OMP_NUM_THREADS"] = "1"
# The examples would otherwise read the file that this names, in place of the tests' own.
os.environ.pop("QUESTIONS", None)
