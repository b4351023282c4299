import math


def simulate(x, rate):
    return math.cos(rate * x)
