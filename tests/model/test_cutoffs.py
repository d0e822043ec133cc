from bayesd.model.cutoffs import Cutoffs


def test_the_spam_cutoff_rises_while_some_confirmed_ham_looks_like_spam_and_falls_again():
    cutoffs, seen = Cutoffs(), []
    for margins in ([-1.0] * 500, ([-1.0] * 19 + [0.5]) * 10, [-1.0] * 600):
        for margin in margins:
            cutoffs.note_ham(margin)
            cutoffs.note_traffic(margin)
        seen.append(cutoffs.spam(hams_learned=1000))
    before, varied, after = seen
    assert max(before, after) < 0.25
    assert varied > 0.5
