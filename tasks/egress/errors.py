"""What can go wrong with an outbound call, in words that quote neither its URL nor its peer."""

import ssl

import httpcore2


class EgressRefused(Exception):
    """The guard does not allow the call."""


class EgressFailed(Exception):
    """The call got no whole reply."""


NETWORK_ERRORS = (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.TimeoutException, OSError, UnicodeError)
WRONG_NAME, WRONG_ADDRESS = 62, 64  # OpenSSL's codes for the only two reasons whose words quote the host


def in_words(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, EgressRefused | EgressFailed):
        return str(error)
    if isinstance(error, TimeoutError | httpcore2.TimeoutException):
        return "The server did not answer in time."
    for cause in (error, *error.args):  # httpcore2 wraps the error that it caught
        if isinstance(cause, ssl.SSLCertVerificationError):
            is_misnamed = cause.verify_code in (WRONG_NAME, WRONG_ADDRESS)
            reason = "it is for another host" if is_misnamed else cause.verify_message
            return f"The server's certificate could not be verified: {reason}."
    if isinstance(error, OSError | httpcore2.NetworkError):
        return "The server could not be reached, or closed the connection."
    return "The server's reply was an error or could not be understood."
