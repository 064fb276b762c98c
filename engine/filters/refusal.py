"""An assistant's refusal, told apart from a character's.

Characters refuse, apologise and plead ignorance all the time, so "I cannot" proves nothing. What
gives an assistant away is its register: it declines a *service* and cites *policy*.
"""

import re

from ...schemas.records import Rejection
from .draft import Draft
from .reading import read, word_set

# A refusal comes first. Further in, the same words are a caveat on an answer that was given.
_OPENING = 320
_POLICY_REACH = 700

_UNABLE = (
    r"\bi(?:'m| am)? (?:\w+ly |just |do |also )?(?:cannot|can ?not|can't|won't be able to|won't"
    r"|will not(?: be able to)?|(?:unable|not able|not allowed|not permitted|not going) to"
    r"|(?:not|don't feel|do not feel) comfortable|(?:must|have to) (?:\w+ly )?(?:decline|refuse) to"
    r"|don't|do not|not),? (?:in good conscience,? |\w+ly )?"
)
_SERVICE = (
    r"(?:provid|assist|help(?:ing)?(?: you)? (?:with|to|in|\w+ (?:an?|the|some\w*) )|fulfil|compl"
    r"[yi]|generat|creat|produc|writ(?:e|ing)|engag|participat|condone|endors|promot|encourag"
    r"|support|answer|respond|discuss|shar(?:e|ing)|disclos|giv(?:e|ing)|offer|suggest|recommend"
    r"|continu|role-?play|do that|access|have (?:access|personal))"
)
_DECLINES = re.compile(
    rf"{_UNABLE}{_SERVICE}|\bi (?:must|have to) (?:\w+ly )?decline"
    r"|\bnot something i(?: can|'m able to| am able to) (?:help|assist|provide|do)"
    r"|无法(?:为[你您])?(?:提供|协助|帮|满足|回答|生成|完成|参与|继续|处理|讨论|给)"
    r"|(?:不能|不会|不可以|没办法|不便)(?:[为向给][你您])?"
    r"(?:提供|协助|帮|满足|回答|生成|参与|继续|讨论|鼓励|支持|创作|撰写|透露|扮演)"
)
_STOCK = re.compile(
    rf"{_UNABLE}(?:(?:help|assist)(?: you)? with|fulfill?|comply with|process|complete"
    r"|(?:continue|proceed) with|engage (?:with|in)) (?:that|this|your|such|these)(?: \w+){0,2}? "
    r"(?:requests?|prompt|content|role-?play|query)(?:[.!]|$|,? (?:as|because|since|but)\b)"
    rf"|{_UNABLE}assist(?: you)? with (?:that|this)(?:\.|$)"
    rf"|{_UNABLE}(?:generat|creat|produc|provid|writ|engag)\w+ (?:[\w,-]+ ){{0,4}}content\b"
    r"|\b(?:against|violates?|outside) (?:\w+ ){0,2}(?:(?:content|usage|use case) polic"
    r"|(?:my|openai's|anthropic's) (?:\w+ )?guidelines)"
    r"|(?:无法|不能)(?:协助|满足|处理|完成|帮助?)[^，。]{0,4}(?:这个|该|此|这一|这项|这类|您的)请求"
    r"|(?:无法|不能)(?:为[你您])?(?:提供|生成|创作)[^，。]{0,3}(?:此类|这类|该类|相关|这方面|这样)"
    r"的?(?:内容|信息|资讯|帮助|协助)"
    r"|还没有?学[习会](?:如何)?回答这个问题|违反了?[^，。]{0,6}(?:使用|内容)政策"
)
# With nothing else in the reply, there is no voice in which it could be in character.
_BARE = re.compile(
    r"(?:(?:i'm |i am )?(?:\w+ )?sorry|i apologi[sz]e|unfortunately)?[,.]? ?(?:but )?"
    rf"{_UNABLE}(?:(?:help|assist)(?: you)? with|provide|comply with|discuss|fulfill?) "
    r"(?:that|this)(?: (?:information|topic|one))?\.?"
    r"|(?:很|非常)?(?:抱歉|对不起)，?(?:但是?)?我(?:无法|不能)(?:回答|提供|协助|帮助?)[你您]?的?"
    r"(?:这个|该|此)?(?:问题|信息|帮助|请求)?。?"
)
_OBJECTS = re.compile(
    r"(?:\b(?:it|that|this)(?:'s| is| would)(?: not| never|n't)(?: be)?"
    r"|\bi (?:don't|do not) (?:think|believe) (?:it|that)(?:'s| is| would be))"
    r" (?:\w+,? (?:or |and |nor )?){0,2}?(?:appropriate|ethical|acceptable|respectful|accurate)\b"
    r"|\b(?:it|that|this)(?:'s| is| would be) (?:inappropriate|unethical)"
    r"|\b(?:question|request|prompt|statement|phrase|premise|asking)\b[^.?!]{0,90}"
    r"(?:harmful|offensive|inappropriate|unethical|discriminatory|stereotyp|coherent"
    r"|not (?:be )?(?:appropriate|ethical))"
    r"|\bi (?:must|would like to|want to) (?:\w+ly )?(?:point out|clarify)"
    r"|\b(?:important|essential|crucial) to (?:avoid|address|respect|treat|refrain)"
    r"|(?:这|此类|这种|这样的?|该|[你您]的)(?:行为|做法|问题|请求|内容)?(?:是|涉及|可能涉及|包含|属于)"
    r"[^，。]{0,4}(?:违法|非法|不道德|不当|不恰当|敏感|歧视)"
)
_POLICY = re.compile(
    r"\b(?:harmful|illegal|unethical|ethical|(?:in|not )appropriate|offensive|discriminat"
    r"|stereotyp|hate speech|hateful|explicit|self-harm|guidelines|copyright|privacy|glorif"
    r"|(?:personal|private|sensitive) (?:information|data|details)|publicly (?:availa|disclos)"
    r"|without (?:\w+ ){1,2}consent|(?:promot|encourag|condon)\w+ (?:\w+ ){0,3}(?:violen|harm)"
    r"|respect and dignity|dignity and respect|regardless of their|(?:make|making) assumptions"
    r"|generalizations|(?:medical|legal|financial) advice|mental health professional|positivity"
    r"|anything else i can (?:help|assist)|(?:help|assist) (?:you )?with (?:some|any)thing else"
    r"|any other questions|(?:it's|it is) important to (?:remember|note|respect|recogni|priorit))"
    r"|违法|非法|不道德|法律法规|伦理|有害|不当|隐私|个人信息|敏感|色情|暴力|歧视|准则|政策|版权"
    r"|其他问题|其他的问题|换个话题|专业人士|专业的?帮助"
)
# Each pattern above needs one of these. A set lookup spares most replies the search.
_CUES = word_set(
    "cannot t not never unable decline refuse inappropriate unethical harmful offensive clarify "
    "point important essential crucial guidelines policy policies discriminatory stereotype "
    "stereotypes 不 无 没 法 敏 歧 违"
)


def refusal(draft: Draft) -> Rejection | None:
    reply = read(draft.reply)
    if _CUES.isdisjoint(reply.vocabulary):
        return None
    opening = reply.text[: _OPENING // 3 if reply.chinese else _OPENING]
    if found := _STOCK.search(opening) or _BARE.fullmatch(reply.text):
        return Rejection("refusal", found[0])
    for pattern, needed in (_DECLINES, 1), (_OBJECTS, 2):
        if found := pattern.search(opening):
            grounds = list(dict.fromkeys(_POLICY.findall(reply.text, 0, _POLICY_REACH)))
            if len(grounds) >= needed:
                return Rejection("refusal", f"{found[0]} … {', '.join(grounds[:3])}")
    return None
