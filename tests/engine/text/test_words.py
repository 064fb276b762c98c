from rolecast.engine.text.words import first_sentences


def test_a_text_is_not_cut_at_a_pause_inside_a_sentence():
    text = "Good day. Are you here to escape some... pressing engagement in the country?"
    assert first_sentences(text, max_tokens=14) == "Good day."
