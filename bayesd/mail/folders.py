"""What a folder's name says about the mail in it, and what a move between two folders teaches."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal

from bayesd.config import Folders
from bayesd.verdict import Label

Role = Literal["junk", "trash", "kept", "unclear"]
"""Kept folders hold mail that their owner wants. Unclear ones, such as Drafts or Quarantine, prove nothing."""
Place = Literal["junk", "inbox", "unsorted inbox", "kept"]
"""The folders that an import learns from. An inbox is unsorted if its account has no Junk folder to deliver spam to."""

_JUNK = """
    junk; junk e-mail; junk email; junk mail; junkmail; spam; spams; spambox; spam mail; bulk mail; spamverdacht;
    junk-e-mail; unerwünscht; courrier indésirable; courriers indésirables; indésirables; éléments indésirables;
    pourriel; pourriels; correo no deseado; no deseado; correo basura; correu brossa; posta indesiderata;
    indesiderata; lixo eletrônico; lixo eletrónico; e-mail de lixo; ongewenste e-mail; ongewenst; skräppost;
    søppelpost; uønsket; uønsket e-post; uønsket post; uønsket mail; roskaposti; rämpspost; wiadomości-śmieci;
    niechciane; nevyžádaná pošta; nevyžiadaná pošta; levélszemét; e-mail nedorit; neželjena pošta; gereksiz;
    gereksiz e-posta; önemsiz; istenmeyen; спам; нежелательная почта; небажана пошта; нежелана поща; ανεπιθύμητα;
    ανεπιθύμητη αλληλογραφία; דואר זבל; البريد العشوائي; thư rác; 迷惑メール; 垃圾邮件; 垃圾郵件; 垃圾信件; 스팸;
    스팸함; 스팸편지함; 정크 메일"""
_TRASH = """
    trash; bin; deleted; deleted items; deleted messages; wastebasket; recycle bin; expunged; papierkorb; gelöscht;
    gelöschte elemente; gelöschte objekte; corbeille; éléments supprimés; papelera; elementos eliminados; paperera;
    cestino; posta eliminata; lixeira; lixo; reciclagem; itens excluídos; itens eliminados; prullenbak; prullenmand;
    verwijderde items; papperskorg; papperskorgen; borttaget; borttagna objekt; papirkurv; slettede elementer;
    slettet post; roskakori; poistetut; prügikast; kosz; elementy usunięte; koš; kôš; odstraněná pošta; kuka; lomtár;
    törölt elemek; coș de gunoi; elemente șterse; smeće; çöp kutusu; silinmiş öğeler; корзина; удаленные; удалённые;
    кошик; видалені; кошче; κάδος απορριμμάτων; διαγραμμένα; אשפה; פריטים שנמחקו; المهملات; العناصر المحذوفة;
    thùng rác; ゴミ箱; ごみ箱; 削除済みアイテム; 已删除; 已删除邮件; 废件箱; 垃圾桶; 刪除的郵件; 휴지통; 지운 편지함"""
_NOT_MAIL_RECEIVED = """
    drafts; draft; entwürfe; brouillons; borradores; bozze; rascunhos; concepten; utkast; kladder; luonnokset;
    kopie robocze; wersje robocze; koncepty; piszkozatok; taslaklar; черновики; чернетки; 下書き; 草稿; 草稿箱;
    임시보관함; templates; outbox; notes; calendar; contacts; tasks; journal; sync issues; virtual; shared; public;
    other users; shared folders; public folders; chat; chats; conversation history; rss feeds;
    rss subscriptions; unsent messages; scheduled; recoverable items; emailed contacts; suggested contacts;
    kalender; kontakte; aufgaben; notizen; postausgang; vorlagen; synchronisierungsprobleme; öffentliche ordner;
    calendrier; tâches; modèles; boîte d'envoi; dossiers publics; calendario; contactos; tareas; notas; plantillas;
    bandeja de salida; contatti; attività; note; modelli; posta in uscita; contatos; tarefas; modelos; caixa de saída;
    agenda; contactpersonen; taken; notities; sjablonen; postvak uit; kontakter; uppgifter; anteckningar; utkorg;
    oppgaver; notater; utboks; opgaver; noter; udbakke; kalenteri; yhteystiedot; tehtävät; muistiinpanot; kalendarz;
    kontakty; zadania; notatki; skrzynka nadawcza; kalendář; úkoly; poznámky; naptár; névjegyek; feladatok; takvim;
    kişiler; görevler; notlar; календарь; контакты; задачи; заметки; исходящие; шаблоны; 予定表; 連絡先; 送信トレイ;
    日历; 联系人; 发件箱; 行事曆; 連絡人"""

_ROOTS = {"inbox", "[gmail]", "[google mail]"}
_SPECIAL_USE: dict[str, Role] = {  # RFC 6154 section 2; \All and \Flagged show other folders' messages
    "\\junk": "junk",
    "\\trash": "trash",
    "\\drafts": "unclear",
    "\\all": "unclear",
    "\\flagged": "unclear",
}
_SUSPECT = re.compile("spam|junk|phish|quarant|virus|unsure|trash")
_NOT_SPAM = re.compile(r"(?:\b|is)(?:no|not|non|kein|nicht|geen|pas|nie|ikke|inte)(?: a| de| du)? ?(?:spam|junk|phish)")
_SHIFTED = re.compile(r"&([A-Za-z0-9+,]*)-")


def decode_name(name: str) -> str:
    """A folder's name without IMAP's modified UTF-7 (RFC 3501 section 5.1.3)."""
    return _SHIFTED.sub(
        lambda run: f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace") if run[1] else "&", name
    )


def judge_move(source: str | None, target: str, settings: Folders) -> Label | None:
    """What a user says by moving a message. `source` is None if the client uploaded it with APPEND."""
    from_junk = source is not None and _role(source, settings) == "junk"
    if _role(target, settings) == "junk":
        return None if from_junk else "spam"
    # Mail that is thrown out, or sorted into something like Archive/Spam, is not being rescued.
    levels = [level for level in _levels(target) if not _NOT_SPAM.search(level)]
    is_discarded = _role(target, settings) == "trash" or _is_suspect(levels)
    return "ham" if from_junk and not is_discarded else None


def is_filing(source: str, target: str, settings: Folders) -> bool:
    """Whether a move takes a message from the inbox to a folder of mail that its owner wants to keep."""
    return not _levels(source) and bool(_levels(target)) and judge_folder(target, settings) == "ham"


def judge_folder(name: str, settings: Folders, flags: Iterable[str] = ()) -> Label | None:
    """The label of the mail that lies in a folder, given its name and the flags that IMAP lists for it."""
    marked = (_SPECIAL_USE[flag.lower()] for flag in flags if flag.lower() in _SPECIAL_USE)
    role = next(marked, None) or _role(name, settings)
    return "spam" if role == "junk" else "ham" if role == "kept" else None


def judge_account(folders: Mapping[str, Iterable[str]], settings: Folders) -> dict[str, Place]:
    """The folders to learn from, Junk first, given each folder's name and the flags that IMAP lists for it."""
    flags = {name: {flag.lower() for flag in its_flags} for name, its_flags in sorted(folders.items(), reverse=True)}
    # A folder that the server marks as Junk or Trash takes its subfolders with it.
    junk, trash = ([name for name in flags if mark in flags[name]] for mark in ("\\junk", "\\trash"))
    settings = Folders((*settings.junk, *junk), (*settings.trash, *trash))
    labels = {
        name: judge_folder(name, settings, flags[name])
        for name in flags
        if flags[name].isdisjoint(("\\noselect", "\\nonexistent"))
    }
    # Bulk is Junk at Yahoo and AOL. Beside another Junk folder, it may as well hold newsletters.
    junk = [name for name in labels if labels[name] == "spam"] or [name for name in labels if _levels(name) == ["bulk"]]
    inbox: Place = "inbox" if junk else "unsorted inbox"
    places: dict[str, Place] = dict.fromkeys(junk, "junk")
    return places | {name: "kept" if _levels(name) else inbox for name, label in labels.items() if label == "ham"}


def judge_labels(labels: Iterable[str], settings: Folders) -> Label | None:
    """The label of a message that has these labels in Gmail, where Spam and Trash hide it from all the others."""
    roles = {_role(label, settings) for label in labels}
    return "spam" if "junk" in roles else "ham" if roles == {"kept"} else None


def is_junk_or_trash(name: str) -> bool:
    """Whether this is exactly one of their usual names."""
    return _fold(decode_name(name).lstrip(".")) in _DISCARDS


def _role(name: str, settings: Folders) -> Role:
    levels = _levels(name)
    if not levels:
        return "kept"
    if _lies_in(levels, settings.junk):
        return "junk"
    if _lies_in(levels, settings.trash):
        return "trash"
    if levels[0] in _ROLES:
        return _ROLES[levels[0]]
    is_of_others = levels[0].startswith(("#", "~"))  # a namespace such as #shared or ~sales (RFC 2342)
    return "unclear" if is_of_others or _is_suspect(levels) else "kept"


def _is_suspect(levels: list[str]) -> bool:
    return any(level in _DISCARDS or level == "bulk" or _SUSPECT.search(level) for level in levels)


def _lies_in(levels: list[str], folders: Iterable[str]) -> bool:
    return any(folder and levels[: len(folder)] == folder for folder in map(_levels, folders))


def _levels(name: str) -> list[str]:
    """The levels of a folder's path below the inbox, whichever separator the server uses."""
    levels = [level for level in map(_fold, re.split(r"[./\\]", decode_name(name))) if level]
    while levels and levels[0] in _ROOTS:
        del levels[0]
    return levels


def _fold(level: str) -> str:
    """One spelling for all letter cases, accents and ways to join words."""
    letters = unicodedata.normalize("NFKD", level.casefold())
    return " ".join(re.sub("[\u0300-\u036f]", "", letters).replace("-", " ").replace("_", " ").split())


_NAMES: dict[Role, str] = {"junk": _JUNK, "trash": _TRASH, "unclear": _NOT_MAIL_RECEIVED}
_ROLES = {_fold(name): role for role, names in _NAMES.items() for name in names.split(";")}
_DISCARDS = {name for name, role in _ROLES.items() if role != "unclear"}
