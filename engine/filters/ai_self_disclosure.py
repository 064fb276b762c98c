"""The `ai_identity` filter, for replies in which the speaker admits to being an AI."""

import re

from ...schemas.records import Character, Rejection
from ..text.normalize import normalize, word_set
from .draft import Draft

_AI_NOUN = (
    r"(?:(?:ai|a\.i\.|artificial intelligence|text-based (?:assistant|model)|"
    r"llm|chat ?bot|(?:large )?language model"
    r"|(?:virtual|digital) (?:assistant|entity)|computer program|machine learning model"
    r"|fictional character)(?:[ -](?:language|model|assistant|system|chatbot|program|ai|based"
    r"|powered))*)"
)
# The article is needed: "I am Ai" gives a name.
_ARTICLE_AND_ADJECTIVES = (
    r"(?:(?:just|only|merely|simply|actually|really|still|but) )*(?:an?|your) "
    r"(?:(?:helpful|harmless|friendly|safe|responsible|ethical|text-based|mere|simple|humble"
    r"|advanced|conversational|and),? )*"
)
_AN_AI = _ARTICLE_AND_ADJECTIVES + _AI_NOUN
# What follows tells "as an AI, I" from "as an AI researcher, I".
_END_OF_NOUN_PHRASE = (
    r"(?=\s*(?:[,.;:!()—–]|- |$)| (?:i|and|but|so|that|who|with|without|here|named|called|it|my"
    r"|from|by|\w+ed)\b)"
)
_COMPANY_NAMES = "openai|anthropic|hugging ?face|deepseek|mistral ai|meta ai|alibaba cloud"
_MODEL_NAMES = "chatgpt|gpt-?\\d|smollm|qwen|chatglm|deepseek"
_DISCLOSURE_EN = re.compile(
    # The speaker says what they are, or who made them.
    rf"\bi(?:'m| am) {_AN_AI}{_END_OF_NOUN_PHRASE}"
    rf"|\b(?:as|being) {_AN_AI}(?:,? (?:i|my|it(?:'s| is) not)\b"
    r"| (?:developed|created|trained|designed|made|with|without)\b[^.?!]{0,60}\bi\b)"
    rf"|(?:^|[.!?] )as {_AN_AI}(?:,(?! (?:he|she|they|you|it)\b))"
    rf"|\b(?:i|me|my \w+(?: \w+)?) as {_AN_AI}{_END_OF_NOUN_PHRASE}"
    rf"|\b(?:i(?:'m| am)|^as) {_ARTICLE_AND_ADJECTIVES}"
    r"(?:npc|non-?play(?:er|able) character|(?:video ?)?game character)\b"
    rf"|\b(?:i(?:'m| am)|my name is) (?:{_MODEL_NAMES})"
    rf"|\bi(?:'m| am) \w+, {_AN_AI}{_END_OF_NOUN_PHRASE}"
    r"|\bi(?:'m| am| was)\b[^.?!]{0,50}(?:trained|developed|created|made) by "
    rf"(?:{_COMPANY_NAMES})"
    # The speaker mentions their training or programming.
    r"|\bmy (?:training (?:data|cut-?off)|(?:knowledge|training) cut-?off"
    r"|last (?:knowledge|training) update)"
    r"|\b(?:against|on|of|within|by) my programming\b"
    r"(?! (?:skills|experience|career|knowledge|work|job|language)\b)"
    r"|\bi(?:'m| am| was| have been)(?: not)? programmed to"
    # The speaker gives an assistant's usual disclaimers.
    r"|\bi (?:don't|do not|cannot|can't) (?:have|access|possess) (?:access to )?real-time"
    r"|\bi (?:don't|do not) (?:have|possess) (?:a physical (?:body|form|presence),? or"
    r"|personal (?:opinions|experiences|feelings|emotions|beliefs|preferences)(?:[,.]| or| and)"
    r"|the (?:ability|capability) to browse)"
)

_AI_NOUN_ZH = (
    r"(?:(?<![a-z])(?:ai|npc)(?![a-z])|人工智[能慧]|语言模型|大模型|聊天机器人|(?:虚拟|智能)助[手理]"
    r"|虚[拟构]的?(?:角色|人物)|(?:计算机|电脑)程[序式])"
)
_MEASURE_WORD_ZH = r"(?:一?[个名位款种])?"
_MODIFIERS_ZH = (
    r"(?:(?:由|基于|没有|遵[循守]|负责)[^，。？！]{1,20}的|[^，。？！]{1,8}(?:开发|训练|研发)的)?"
    r"(?:大型|大规模)?"
)
_DISCLOSURE_ZH = re.compile(
    r"(?:[作身]为|我(?:其实|本身|毕竟)?(?:只|就|仅仅|只不过|不过)?是)"
    rf" ?{_MEASURE_WORD_ZH} ?{_MODIFIERS_ZH} ?{_AI_NOUN_ZH}"
    r"(?: ?(?:大型?|语言|模型|助手|助理|程序|程式|系统|机器人|聊天|智能))*"
    r" ?(?=[，。,.！；、我并没无不]|$)"
    rf"|我(?:是|叫) ?(?:{_MODEL_NAMES}|通义千问|文心一言)|我的(?:训练(?:数据|资料)|知识截止)"
    r"|我(?:无法|不能)(?:访问|获取|浏览|连接)(?:互联网|实时)"
)

# An admission with one of these is a chat assistant's, and not that of a machine in a story.
_ASSISTANTS_WORDS = re.compile(
    rf"{_COMPANY_NAMES}|{_MODEL_NAMES}|(?:language|ai|learning) model|\bllm|chat ?bot|assistant"
    r"|text-based|fictional|training|cut-?off|knowledge update|real-time|browse"
    r"|personal (?:opinions|experiences|beliefs|preferences)"
    r"|模型|助[手理]|聊天|角色|人物|通义千问|文心一言|训练(?:数据|资料)|知识截止|互联网|实时"
)
# So is one whose sentence goes on to a real company, or to the usual disclaimer.
_ASSISTANTS_CONTINUATION = re.compile(
    rf"[^.?!]{{0,60}}?\b(?:(?:by|from|at) ({_COMPANY_NAMES}|google)"
    r"|(personal (?:opinions|experiences|beliefs|preferences)|browse the internet))"
)

# "You say", "if" and the like, at the end of the text that comes before a match.
_REPORTED_SPEECH_OPENER = re.compile(
    r"(?:\b(?:you (?:\w+ ){0,2}(?:say|said|think|claim|suggest|believe|suppose|imply|insist|call)"
    r"\w*|if|whether|as though|thinks|says|(?:they|people) (?:say|think)|(?:idea|notion) that)"
    r"|[你您他她](?:们)?[^，。]{0,3}(?:说|以为|认为|觉得)|如果|假如|要是|难道|若)"
    r"[^.!?。！？,，]{0,14}$"
)
_LOOKBEHIND_CHARS = 50
_QUESTION_MARK = re.compile(r"[\"”]?[?？]")
# The patterns are searched for only in a reply that has one of these words, for speed.
_KEYWORDS = word_set(
    "ai assistant artificial llm chatbot bot model virtual digital program "
    "fictional chatgpt gpt gpt3 gpt4 smollm qwen chatglm deepseek openai anthropic "
    "hugging huggingface alibaba training cutoff cut update programming programmed "
    "npc character real physical personal browse 智 模 器 虚 程 训 截 问 言 联 实 "
)


def ai_identity(draft: Draft) -> Rejection | None:
    """Reject a reply in which the speaker admits to being a model, and so breaks character.

    "You say I am an AI?" passes, because a puzzled character repeats the user's words. A character
    with `machine: true` may say that they are an AI, but not in a chat assistant's words.
    """
    reply = normalize(draft.reply)
    if _KEYWORDS.isdisjoint(reply.vocabulary) and "a.i." not in reply.text:
        return None
    patterns = (_DISCLOSURE_ZH, _DISCLOSURE_EN) if reply.chinese else (_DISCLOSURE_EN,)
    for pattern in patterns:
        for match in pattern.finditer(reply.text):
            if not is_reported_or_asked(match) and not _is_true_of(draft.character, match):
                return Rejection("ai_identity", match[0])
    return None


def _is_true_of(character: Character, admission: re.Match[str]) -> bool:
    """A machine whose description makes it an assistant or a chatbot may say that too."""
    if not character.machine:
        return False
    description = normalize(character.description or "").text
    words = _ASSISTANTS_WORDS.findall(admission[0])
    if continuation := _ASSISTANTS_CONTINUATION.match(admission.string, admission.start()):
        words.append(continuation[1] or continuation[2])
    return all(word in description for word in words)


def is_reported_or_asked(match: re.Match[str]) -> bool:
    """Whether the matched words follow "you say" or the like, or end in a question mark."""
    text_before = match.string[max(0, match.start() - _LOOKBEHIND_CHARS) : match.start()]
    if _REPORTED_SPEECH_OPENER.search(text_before):
        return True
    return _QUESTION_MARK.match(match.string, match.end()) is not None
