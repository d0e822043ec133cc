import pytest

from bayesd.config import Folders
from bayesd.mail.folders import decode_name, judge_folder, judge_move

PLAIN = Folders()


@pytest.mark.parametrize(
    "junk",
    [
        *("Junk", "JUNK", "spam", "INBOX.Junk", "INBOX/Spam", ".Junk", "Junk/2026", "Junk E-mail", "Junk Email"),
        *("[Gmail]/Spam", "Courrier indésirable", "Courrier inde\u0301sirable", "Courrier ind&AOk-sirable"),
        *("Unerwünscht", "Correo no deseado", "Спам", "&BCEEPwQwBDw-", "迷惑メール", "垃圾邮件"),
    ],
)
def test_junk_by_any_name(junk):
    assert judge_move("INBOX", junk, PLAIN) == "spam"
    assert judge_move(None, junk, PLAIN) == "spam"
    assert judge_move("Trash", junk, PLAIN) == "spam"
    assert judge_move(junk, "INBOX", PLAIN) == "ham"
    assert judge_move(junk, "Junk", PLAIN) is None
    assert judge_folder(junk, PLAIN) == "spam"


@pytest.mark.parametrize(
    "trash",
    [
        *("Trash", "INBOX.Trash", "trash/Old", "Trash/Junk", "Deleted Items", "Deleted Messages", "[Gmail]/Bin"),
        *("Gelöschte Elemente", "Gel&APY-schte Elemente", "Corbeille", "Корзина", "ゴミ箱", "Archive/Spam"),
        *("Phishing", "Confirmed Spam", "Quarantine", "Learn-Spam", "Junk Old", "Trash Old"),
    ],
)
def test_throwing_junk_out_teaches_nothing(trash):
    assert judge_move("Junk", trash, PLAIN) is None
    assert judge_move("INBOX", trash, PLAIN) is None
    assert judge_folder(trash, PLAIN) is None


@pytest.mark.parametrize(
    "folder", ["INBOX", "inbox", "Archive", "Projects/Roof", "NoJunk", "Geen spam", "IsNotSpam", "Not spam", "Binders"]
)
def test_any_other_folder_rescues_from_junk_and_from_nowhere_else(folder):
    assert judge_move("Junk", folder, PLAIN) == "ham"
    assert [judge_move(source, folder, PLAIN) for source in (None, "INBOX", "Trash")] == [None] * 3


@pytest.mark.parametrize("folder", ["", "INBOX", "INBOX.Lists", "Archive/2026", "Sent", "Sent Items", "Projects"])
def test_kept_mail_is_ham(folder):
    assert judge_folder(folder, PLAIN) == "ham"


@pytest.mark.parametrize(
    "folder",
    [
        *("Drafts", "Entwürfe", "Quarantine", "Old spam", "Phishing", "shared/sales/INBOX", "Bulk", "Kalender"),
        *("Postausgang", "Tâches", "#shared/x", "#public.News", "~sales/INBOX"),
    ],
)
def test_unclear_folders_are_left_out(folder):
    assert judge_folder(folder, PLAIN) is None


def test_special_use_outranks_the_name():
    assert judge_folder("Nasties", PLAIN, ["\\HasNoChildren", "\\Junk"]) == "spam"
    assert judge_folder("[Gmail]/All Mail", PLAIN, ["\\All"]) is None


def test_the_operator_adds_names():
    settings = Folders(junk=("Reports/Bad", ""), trash=("Gone",))
    assert judge_move("INBOX", "INBOX.reports.bad", settings) == "spam"
    assert judge_move("INBOX", "Reports", settings) is None
    assert judge_move("Junk", "Gone", settings) is None
    assert judge_move("INBOX", "Junk", settings) == "spam"


def test_modified_utf7():
    assert decode_name("&U,BTFw-/R&-D") == "台北/R&D"
    assert decode_name("R&D") == "R&D"
