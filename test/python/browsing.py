"""Reads and drives the trace page."""


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.text_content("#title")
