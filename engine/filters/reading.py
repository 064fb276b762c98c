"""A text in the one form that all rules are written against."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ..text import words

HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff]")
# Only the characters that the rules themselves use, each before its simplified form.
_PAIRS = (
    "與与 專专 業业 兩两 個个 箇个 爲为 為为 麼么 義义 習习 瞭了 於于 僅仅 們们 會会 倫伦 餘余 "
    "兒儿 關关 內内 寫写 準准 則则 創创 別别 劇剧 辦办 務务 動动 勵励 韆千 協协 參参 蔘参 發发 "
    "髮发 隻只 祇只 嗎吗 聲声 處处 孫孙 學学 牠它 實实 對对 將将 屬属 幫帮 並并 併并 應应 開开 "
    "當当 戶户 擬拟 換换 據据 數数 無无 時时 機机 權权 構构 樣样 畢毕 氣气 沒没 瀏浏 滿满 現现 "
    "電电 著着 碼码 俬私 種种 稱称 類类 係系 繫系 練练 紹绍 給给 統统 繼继 續续 編编 網网 聯联 "
    "腦脑 獲获 穫获 虛虚 規规 視视 覽览 覺觉 計计 認认 討讨 訓训 訊讯 許许 論论 設设 訪访 識识 "
    "訴诉 詞词 譯译 話话 該该 語语 說说 請请 誰谁 負负 責责 資资 過过 還还 這这 進进 違违 連连 "
    "採采 寀采 釋释 裏里 裡里 問问 隱隐 難难 麪面 麵面 韓韩 項项 須须 鬚须 題题 風风 妳你 "
)
_FOLD = str.maketrans({pair[0]: pair[1] for pair in _PAIRS.split()} | {"’": "'"})


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    """In lower case, with straight apostrophes and the rules' Chinese in simplified script."""
    words: list[str]
    vocabulary: frozenset[str]
    chinese: bool
    """Whether it holds any Chinese character."""


class Rule:
    """A pattern, and cue words of which any match holds one. They spare most texts the search."""

    def __init__(self, cues: str, pattern: str) -> None:
        self._cues = word_set(cues)
        self._pattern = re.compile(pattern)

    def search(self, reading: Reading, reach: int) -> str | None:
        if self._cues.isdisjoint(reading.vocabulary):
            return None
        found = self._pattern.search(reading.text, 0, reach)
        return found[0] if found else None


# Every filter reads the same reply, and a character's examples come round again and again.
@lru_cache(maxsize=512)
def read(text: str) -> Reading:
    folded = fold(text)
    found = words(folded)
    chinese = not folded.isascii() and HAN.search(folded) is not None
    return Reading(folded, found, frozenset(found), chinese)


def fold(text: str) -> str:
    return text.lower() if text.isascii() else text.lower().translate(_FOLD)


def word_set(listing: str) -> frozenset[str]:
    return frozenset(listing.split())
