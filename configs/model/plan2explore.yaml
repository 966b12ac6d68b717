name: plan2explore
method: Plan2Explore
