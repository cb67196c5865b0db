"""Reads cases from a JSON file, and prints what pycocotools or scikit-learn makes of each."""

import contextlib
import json
import sys


def coco(annotations, results):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO()
    truth.dataset = {"info": {}, **annotations}
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return list(evaluation.stats)


def classification(logits, labels):
    import numpy as np
    from scipy.special import softmax
    from sklearn import metrics

    logits, labels = np.array(logits, float), np.array(labels)
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    classes = list(range(logits.shape[1]))
    guesses, scores = logits.argmax(1), softmax(logits, 1)
    means = metrics.precision_recall_fscore_support(labels, guesses, average="macro", zero_division=0)
    each = metrics.precision_recall_fscore_support(labels, guesses, labels=classes, zero_division=0)
    # Rounding must not part scores that are equal.
    aucs = [metrics.roc_auc_score(labels == one, scores[:, one].round(12)) for one in np.unique(labels)]
    # scikit-learn puts the last of equal scores first, and argmax the first.
    top2 = 1 if len(classes) == 2 else metrics.top_k_accuracy_score(classes[-1] - labels, logits[:, ::-1], k=2, labels=classes)
    return {
        "metrics": [metrics.accuracy_score(labels, guesses), top2, *means[:3], np.mean(aucs)],
        "classes": np.transpose(each).ravel().tolist(),
        "confusion": metrics.confusion_matrix(labels, guesses, labels=classes).tolist(),
    }


with open(sys.argv[2]) as file, contextlib.redirect_stdout(sys.stderr):
    answers = [globals()[sys.argv[1]](**case) for case in json.load(file)]
print(json.dumps(answers))
