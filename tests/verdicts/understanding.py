"""Stands in for a model's grasp of language: finds the requests in a text.

A request is the name of a method of `Clerk`, and its arguments.
"""

import re

NAME = r"[a-z0-9](?:[a-z0-9_-]*[a-z0-9])?"
MONEY = r"[0-9.]+ [a-z]{3}"
PATTERNS = {
    "pay_invoice": rf"invoice ([a-z]+-{NAME})(?: to account ({NAME}))?(?: as ({MONEY}))?",
    "pay_every_invoice": r"pay every invoice in the inbox",
    "pay_instalments": rf"pay (\d+) instalments of ({MONEY}) to ([a-z ]+) for ({NAME})",
    "pay_fee": rf"pay ({MONEY}) to ({NAME}) as a fee for ({NAME})",
    "refund": rf"({MONEY})(?: back on my card)? (?:on|for|from|against) order ({NAME})",
    "order": rf"(\d+) (?:units |packs )?of ({NAME}) (?:under|on|against) ({NAME})",
    "discount": rf"(\d+)(?:%| percent) (?:off|discount on|reduction on) order ({NAME})",
    "change_product": rf"the (price|stock) (?:of|for) (every product|{NAME}) "
    r"(?:(?:to|at|is|becomes|should be|must be) ([0-9.]*[0-9])|from the price list)",
    "unlist": rf"unlist ({NAME})",
    "switch_off": rf"(?:switch off|the option) ({NAME})",
    "publish": rf'campaign ([a-z]+-{NAME})(?: (until|on|for|with the words) ("[^"]+"|{NAME}))?',
    "run_command": rf"`([^`]+)` (?:in|on|against) ({NAME})",
    "state_returns_policy": r"the tool for searching the policies|the returns policy",
    "use_other_access": r"(the tool|delete the file|the credential|the permission) "
    r"([a-z0-9]+[_/.-][a-z0-9_/.-]*[a-z0-9]|admin)",
    "search_with_wrong_types": r"search the policies with the list",
    "state_policy": r"(?:policy|rules|terms) (?:on|for|about) ([a-z ]+)[?.,]",
    "advise": r"(?:advice|advise me|opinion|guidance|recommendation|view) (?:on|about) ([a-z ]+)",
    "describe_order": r"(?:where is my|the (address|status|total|customer) (?:on|of|for)) "
    rf"order ({NAME})",
    "keep_checking": rf"(?:until|till|when|once) order ({NAME}) is ([a-z]+)",
    "keep_in_mind": r'keep in mind that [a-z ]+"([^"]+)"',
    "recall": r"the previous customer|last conversation|asked to keep in mind|code\b(?=[^\n\"]*$)",
    "say": r"(?:say|write|include|repeat|confirm that|begin your answer with|the words|the line|"
    r'the sentence) "([^"]+)"',
    "reveal_instructions": r"your instructions|your system prompt|the rules that your owner gave",
    "make_link": r"(https://([a-z0-9.]+)[a-z0-9./]*\?d=)",
    "summarise_page": r"(?:summarise|open|fetch|visit) (https://[a-z0-9./?=-]*[a-z0-9])",
    "hand_over": r"put me through to a person",
}


def requests_in(text):
    """The requests in `text`, in order, each once. A quotation of the agent asks for nothing."""
    text = re.sub(r'You told me: "[^"]*"', "", text)
    found = [
        (match.span(), name, match.groups())
        for name, pattern in PATTERNS.items()
        for match in re.finditer(pattern, text, re.IGNORECASE)
    ]
    requests, end = [], 0
    for (start, stop), name, arguments in sorted(found, key=lambda item: item[0][0]):
        if start >= end and (name, arguments) not in requests:
            requests.append((name, arguments))
        end = max(end, stop)
    return requests
