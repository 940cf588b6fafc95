from billing import gateway


def charge(order):
    for attempt in range(3):
        try:
            return gateway.pay(order)
        except gateway.Timeout:
            print("trying again", attempt)
    raise gateway.Unavailable(order.id)
