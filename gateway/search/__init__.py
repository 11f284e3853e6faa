"""Search, contents, similar pages and answers, by whichever provider serves each role."""
