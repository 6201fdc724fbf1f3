"""The term suggester: corrections for each word alone."""

from tamis.search.suggest.results import Entry, Option, Shard
from tamis.search.suggest.spelling import Correction, SpellChecker, check_word_count, search_analyzer


class TermSuggester(SpellChecker):
    def suggest(self, shard: Shard, text: str, is_regex: bool) -> list[Entry]:
        tokens = search_analyzer(shard.scope.mapping, self).tokens(text)
        check_word_count(len(tokens))
        entries = []
        for token in tokens:
            found = self.corrections(shard.searcher, token.term, self.shard_size or max(self.size, 5))
            options = [Option(word, score=similarity, freq=doc_freq) for word, similarity, doc_freq in found]
            entries.append(Entry(token.term, token.start_offset, token.end_offset - token.start_offset, options))
        return entries

    def merge(self, options: list[Option]) -> list[Option]:
        by_text: dict[str, Correction] = {}
        for option in options:
            earlier = by_text[option.text].doc_freq if option.text in by_text else 0
            by_text[option.text] = Correction(option.text, option.score or 0, earlier + (option.freq or 0))
        ranked = sorted(by_text.values(), key=self.order_of)
        return [Option(word, score=similarity, freq=doc_freq) for word, similarity, doc_freq in ranked]
