from autograd.show.drawing import draw

__all__ = ["draw"]
