"""Tells a real page from a wall that turns robots away, and from a shell that scripts fill."""

import re

from selectolax.lexbor import LexborHTMLParser

from gateway.extract.web.head import Head

_WALL_CHARACTERS = 1500
_TERSE_CHARACTERS = 400
SHELL_CHARACTERS = 250
_WALL_TITLES = (
    "(?:client )?challenge",
    "(?:robot|bot|security|human|browser) (?:check(?:point)?|verification)",
    "403 forbidden",
    "access (?:to this page has been )?denied",
    "are you a (?:robot|human)",
    "attention required",
    "captcha",
    "checking your browser",
    "ddos-guard",
    "just a moment",
    "making sure you.re not a bot",
    "one more step",
    "pardon our interruption",
    "request (?:rejected|blocked)",
    "robot or human",
    "too many requests",
    "you(?:.ve| have) been blocked",
)
_WALL_PHRASES = (
    "(?:verify(?:ing)?|confirm|prove|make sure) (?:that )?you(?:.re| are) (?:a )?human",
    "(?:verify|confirm|prove|make sure) (?:that )?you(?:.re| are) not a (?:ro)?bot",
    "checking (?:your browser|if the site connection)",
    "complete the (?:security check|captcha)",
    "enable javascript and cookies to continue",
    "enable js and disable any ad blocker",
    "incapsula incident",
    "press (?:&|and) hold to confirm",
    "requested url was rejected",
    "unusual traffic from your",
    "you don.t have permission to access",
    "you(?:.ve| have) been blocked",
)
_WALL_TITLE = re.compile(
    rf"(?:{'|'.join(_WALL_TITLES)})\W*?(?P<more>[|:\u2013-].*)?$", re.IGNORECASE
)
_WALL_WORDS = re.compile("|".join(_WALL_PHRASES), re.IGNORECASE)
# The files that bot managers load on their challenge pages.
_CHALLENGE_CODE = re.compile(
    r"_cf_chl_opt|captcha-delivery\.com|px-captcha|_Incapsula_Resource\?[^\"']*incident|awsWafCookie"
    r"|sec-if-cpt|anubis_challenge"
)
_MOUNTS = (
    "#root,#app,#__next,#__nuxt,#___gatsby,#svelte,#react-root,#main,#content,main,app-root,"
    '[id$="-root"],[id$="-app"],[ng-app],[ng-view],[data-reactroot],article'
)
_WAITING = re.compile(
    r"(?:enable|requires?|turn on|activate|without) javascript|javascript (?:to run|must be)"
    r"|javascript is (?:disabled|required|not (?:enabled|available)|turned off)"
    r"|\b(?:loading|please wait)\W*$|^(?:\w+ ){0,2}\w+ ?(?:\.\.\.|…)$",
    re.IGNORECASE,
)


def is_wall(html: str, title: str, visible: str) -> bool:
    if len(visible) > _WALL_CHARACTERS:
        return False
    titled = _WALL_TITLE.match(title) or _WALL_TITLE.match(visible.partition("\n")[0])
    signs = bool(_WALL_WORDS.search(visible)) + bool(_CHALLENGE_CODE.search(html))
    if titled and (signs or not titled["more"]):  # "CAPTCHA - Glossary" is only about one
        signs += 1
    return signs >= (1 if len(visible) < _TERSE_CHARACTERS else 2)


def is_shell(tree: LexborHTMLParser, head: Head, content: str, hidden_characters: int) -> bool:
    """`content` is the text outside navigation and footers. Being short is not enough."""
    if len(content) >= SHELL_CHARACTERS or not head.has_scripts:
        return False
    if (
        not content
        or _WAITING.search(content)
        or hidden_characters > SHELL_CHARACTERS + 4 * len(content)
    ):
        return True
    mounts = [len(node.text(strip=True)) for node in tree.css(_MOUNTS)]
    return (0 in mounts and not any(mounts)) or (
        len(content) < 40 and bool(_WAITING.search(head.noscript))
    )
