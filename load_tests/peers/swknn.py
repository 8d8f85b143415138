"""dSalmon's SWKNN, in its own environment. The arguments are a file of points, the window and k.

For each line "START STOP" on standard input it scores and learns those points, and writes their scores as doubles.
"""

import sys

import numpy as np
from dSalmon.outlier import SWKNN

points, detector = np.load(sys.argv[1]), SWKNN(window=int(sys.argv[2]) + 0.5, k=int(sys.argv[3]))
for line in sys.stdin:
    start, stop = map(int, line.split())
    sys.stdout.buffer.write(detector.fit_predict(points[start:stop]).tobytes())
    sys.stdout.buffer.flush()
